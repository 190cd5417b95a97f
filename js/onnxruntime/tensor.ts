// onnxruntime's tensors, and their way into the heap and out of it.
import type {DataType} from '@tensorflow/tfjs-core';
import {Tensor as CommonTensor} from 'onnxruntime-common';

import {DTYPE_NAMES} from '../generated/constants';
import type {Bridge} from '../native/bridge';
import type {Operand} from '../native/operand';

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
