import type {DataId, DataType, TypedArray} from '@tensorflow/tfjs-core';

/** The elements of a tensor in JavaScript. A string tensor has one byte array for each element. */
export type Values = TypedArray | Uint8Array[];

/**
 * A tensor as kernels see it. Its elements are behind `handle`, or in `values`, or are those of
 * `base`. One that TF.js holds has a `dataId`; any with no references lasts until its kernel
 * returns.
 */
export class Operand {
  /** 0 until the elements are in the wasm heap, where strings never go. */
  handle = 0;
  values: Values | undefined = undefined;
  base: Operand | undefined = undefined;
  dataId: DataId | undefined = undefined;
  refCount = 0;

  constructor(
    readonly shape: number[],
    readonly dtype: DataType,
  ) {}

  /** A tensor with these elements, which are uploaded when an op first needs them. */
  static of(values: Values, shape: number[], dtype: DataType): Operand {
    const operand = new Operand(shape, dtype);
    operand.values = values;
    return operand;
  }

  /** The same elements in a shape of the same size. Nothing crosses the ABI until it is used. */
  alias(shape: number[], dtype = this.dtype): Operand {
    const operand = new Operand(shape, dtype);
    operand.base = this.base ?? this;
    return operand;
  }

  get rank(): number {
    return this.shape.length;
  }

  get size(): number {
    let size = 1;
    for (const length of this.shape) size *= length;
    return size;
  }
}
