// onnxruntime's tensors, and their way into the heap and out of it.
import type {DataType} from '@tensorflow/tfjs-core';
import {Tensor as CommonTensor} from 'onnxruntime-common';

import {DTYPE_NAMES} from '../generated/constants';
import type {Bridge} from '../native/bridge';
import {arrayOf} from '../native/copy';
import type {Operand} from '../native/operand';
import type {Resident} from './residents';

const Base = CommonTensor as unknown as new (...args: unknown[]) => CommonTensor;

const DATA: PropertyDescriptor = {
  ...Object.getOwnPropertyDescriptor(Base.prototype, 'data'),
  set(this: {cpuData: unknown}, data: unknown) {
    this.cpuData = data;
  },
  enumerable: true,
};

export class Tensor extends Base {
  constructor(...args: unknown[]) {
    super(...args);
    // As up to onnxruntime 1.15: libraries of that time copy a tensor's own fields.
    Object.defineProperty(this, 'data', DATA);
  }

  static override [Symbol.hasInstance](x: unknown): boolean {
    return this === Tensor
      ? x instanceof Base
      : Object.prototype.isPrototypeOf.call(this.prototype, x as object);
  }
}

/** The elements, and for float16 their bits. */
export function elementsOf(x: CommonTensor | null): Uint8Array {
  const {type, data} = x ?? {};
  if (typeof data?.length !== 'number') throw new Error('it is no tensor.');
  const {buffer, byteOffset, length} = data as Uint8Array;
  return (type === 'float16' ? new Uint16Array(buffer, byteOffset, length) : data) as Uint8Array;
}

// The engine gives each integer of 4 bits a byte, and onnxruntime half of one.
const isNibbles = (type: string) => type.endsWith('int4');

/** A Buffer's `slice` would not copy. */
const copyOf = (array: Uint8Array) => Uint8Array.prototype.slice.call(array);

/** An input that does not change with the caller's array. */
export const snapshotOf = (x: CommonTensor) =>
  ({
    data: copyOf(elementsOf(x)),
    type: x.type,
    dims: [...x.dims],
    size: x.size,
  }) as unknown as CommonTensor;

export function newHandle(bridge: Bridge, x: CommonTensor): number {
  let elements = elementsOf(x);
  const {type, dims} = x;
  const dtype = isNibbles(type) ? type.replace('4', '8') : type;
  const code = (DTYPE_NAMES as readonly string[]).indexOf(dtype);
  if (code < 0) throw new Error(`tensors of type ${type} are not supported.`);
  if (isNibbles(type)) {
    const sign = type === 'int4' ? 8 : 0;
    const nibble = (i: number) => (elements[i >> 1]! >> (4 * (i & 1))) & 15;
    elements = Uint8Array.from({length: x.size}, (_, i) => (nibble(i) ^ sign) - sign);
  }
  return bridge.upload(elements, dims, dtype as DataType, code);
}

/** Copies a result out of the heap. */
export function copyOut(bridge: Bridge, y: Operand, type: string = y.dtype): CommonTensor {
  const elements = bridge.copy(y) as Uint8Array;
  if (!isNibbles(type)) return new Tensor(y.dtype, elements, y.shape);
  const pair = (i: number) => (elements[2 * i]! & 15) | ((elements[2 * i + 1] ?? 0) << 4);
  return new Tensor(
    type,
    Uint8Array.from({length: Math.ceil(y.size / 2)}, (_, i) => pair(i)),
    y.shape,
  );
}

const RESIDENT = Symbol('resident');

/** Only an output that nobody has read has one. */
export const residentOf = (x: unknown) => (x as {[RESIDENT]?: Resident} | null)?.[RESIDENT];

/**
 * Transformers.js tests the class of each input's `cpuData`, which is private. A cache answers that
 * without leaving the heap.
 */
const standIn = (dtype: string, array: () => object) =>
  new Proxy(new (arrayOf(dtype))(0), {
    get(_, key) {
      const value: unknown = Reflect.get(array(), key);
      return typeof value === 'function' && key !== 'constructor' ? value.bind(array()) : value;
    },
    set: (_, key, value) => Reflect.set(array(), key, value),
    has: (_, key) => key in array(),
  });

/** Once the caller has its array, and may write into that, it is an ordinary tensor. */
export function lazyTensor(elements: Resident | undefined, isCache: boolean): CommonTensor {
  const {dtype, shape, size} = elements!.operand;
  const tensor = new Tensor(dtype, new (arrayOf(dtype))(0), [0]);
  let array: CommonTensor['data'] | undefined;
  const set = (data: typeof array) => {
    elements?.drop();
    [array, elements] = [data, undefined];
  };
  const read = () => {
    if (elements) set(new Tensor(dtype, elements.read()).data);
    return array!;
  };
  return Object.defineProperties(Object.assign(tensor, {dims: [...shape], size}), {
    [RESIDENT]: {get: () => elements},
    // The inherited getter says that a tensor is disposed.
    data: {get: () => read() ?? Reflect.get(Base.prototype, 'data', tensor)},
    cpuData: {
      get: () => (isCache && elements ? standIn(dtype, read) : read()),
      set,
      enumerable: !isCache,
    },
  });
}
