// Constant weights of 8 bits, which stay bytes. Their products are exact integer sums.
import * as abi from '../generated/abi';
import {Operand} from '../native/operand';
import {type ElementType, requireLength, TYPES} from './elements';
import {add, binary, gather, integers, mul, product, sub, type Term} from './tensors';

export interface Bytes {
  readonly shape: number[];
  readonly isSigned: boolean;
  /** Four in each int32. */
  words(): Operand;
}

export const isByte = (type: ElementType | undefined): boolean =>
  type === TYPES.int8 || type === TYPES.uint8;

export function bytesIn(
  type: ElementType,
  shape: number[],
  name: string,
  read: () => Uint8Array,
): Bytes | undefined {
  if (!isByte(type) || product(shape) === 0) return undefined;
  const words = () => {
    const bytes = read();
    requireLength(type, bytes, product(shape), name);
    const values = new Int32Array(Math.ceil(bytes.length / 4));
    new Uint8Array(values.buffer).set(bytes);
    return Operand.of(values, [values.length], 'int32');
  };
  return {shape, isSigned: type === TYPES.int8, words};
}

/** `order` takes the axes to [...window, inputs, outputs]. It runs at once, to free the words. */
export function pack(bytes: Bytes, order: readonly number[], zeros = integers([0])): Operand {
  const packed = abi.packBytes(bytes.words(), bytes.isSigned, bytes.shape, order, zeros);
  abi.compute(packed);
  return packed;
}

/** The zero point of activations of that type, as the C ABI counts it. */
export const signedZero = (type: ElementType | undefined, zero = integers([0])): Operand =>
  sub(zero.alias([1]), type === TYPES.uint8 ? 128 : 0);

/** Rows of a matrix of `Bytes.words`, as int32. Its width is a multiple of 4. */
export function gatherBytes(words: Operand, indices: Operand, isSigned: boolean): Operand {
  const rows = gather(words, indices, 0);
  const lifted = mul(rows.alias([rows.size, 1]), integers([2 ** 24, 2 ** 16, 2 ** 8, 1]));
  const signed = binary(abi.BINARY_FLOOR_DIV)(lifted, 2 ** 24);
  const bytes = isSigned ? signed : binary(abi.BINARY_AND)(signed, 255);
  return bytes.alias([...indices.shape, 4 * words.shape[1]]);
}

/** Integer sums times `factor`, plus a bias of floats. */
export function scaled(sums: Operand, factor: Term, bias?: Operand): Operand {
  const y = mul(sums.dtype === 'float32' ? sums : abi.cast(sums, 'float32'), factor);
  return bias ? add(y, bias) : y;
}
