// The types in which files store elements, and the dtypes that stand for them.
import type {DataType, TypedArray} from '@tensorflow/tfjs-core';

import {MAX_RANK, MAX_TENSOR_BYTES} from '../generated/constants';
import {type Bounds, INT8, INT16, UINT8, UINT16} from './integers';
import {fail, product} from './tensors';

export interface ElementType {
  readonly name: string;
  readonly dtype: DataType;
  readonly bits: number;
  /** Of an integer type that is narrower than int32. */
  readonly bounds?: Bounds;
  /** Whether some values may lie beyond int32. They are read as its nearest. */
  readonly isWide?: boolean;
  /** From little-endian bytes, which are aligned and of the right length. */
  read(bytes: Uint8Array, count: number): TypedArray;
}

type View<T> = new (buffer: ArrayBufferLike, offset: number, length: number) => T;
const view = <T>(List: View<T>, bytes: Uint8Array, count: number): T =>
  new List(bytes.buffer, bytes.byteOffset, count);

export const INT32_MAX = 2 ** 31 - 1;
export const saturated = (value: number): number =>
  Math.min(Math.max(value, -INT32_MAX - 1), INT32_MAX);

let halves: Float32Array | undefined;

function halfOf(bits: number): number {
  const [exponent, fraction] = [(bits >> 10) & 31, bits & 1023];
  const normal =
    exponent === 31 ? (fraction ? NaN : Infinity) : (1024 + fraction) * 2 ** (exponent - 25);
  return (bits & 0x8000 ? -1 : 1) * (exponent === 0 ? fraction * 2 ** -24 : normal);
}

function readHalves(bytes: Uint8Array, count: number): Float32Array {
  const table = (halves ??= new Float32Array(65536).map((_, bits) => halfOf(bits)));
  const [from, to] = [view(Uint16Array, bytes, count), new Float32Array(count)];
  for (let i = 0; i < count; i++) to[i] = table[from[i]];
  return to;
}

const integer = (
  name: string,
  List: View<ArrayLike<number>>,
  bits: number,
  bounds?: Bounds,
): ElementType => ({
  name,
  dtype: 'int32',
  bits,
  bounds,
  read: (bytes, count) => new Int32Array(view(List, bytes, count)),
});

const wide = (name: string, List: View<ArrayLike<number | bigint>>, bits: number): ElementType => ({
  name,
  dtype: 'int32',
  bits,
  isWide: true,
  read: (bytes, count) =>
    Int32Array.from(view(List, bytes, count), (value) => saturated(Number(value))),
});

/** Two in a byte, the first in its low half. */
const nibbles = (name: string, bounds: Bounds): ElementType => ({
  name,
  dtype: 'int32',
  bits: 4,
  bounds,
  read: (bytes, count) =>
    new Int32Array(count).map(
      (_, i) => (((bytes[i >> 1] >> (4 * (i & 1))) - bounds[0]) & 15) + bounds[0],
    ),
});

const float = (name: string, bits: number, read: ElementType['read']): ElementType => ({
  name,
  dtype: 'float32',
  bits,
  read,
});

export const TYPES = {
  float32: float('float32', 32, (bytes, count) => view(Float32Array, bytes, count)),
  float64: float(
    'float64',
    64,
    (bytes, count) => new Float32Array(view(Float64Array, bytes, count)),
  ),
  float16: float('float16', 16, readHalves),
  bfloat16: float(
    'bfloat16',
    16,
    (bytes, count) =>
      new Float32Array(
        new Uint32Array(view(Uint16Array, bytes, count)).map((bits) => bits << 16).buffer,
      ),
  ),
  int4: nibbles('int4', [-8, 7]),
  uint4: nibbles('uint4', [0, 15]),
  int8: integer('int8', Int8Array, 8, INT8),
  uint8: integer('uint8', Uint8Array, 8, UINT8),
  int16: integer('int16', Int16Array, 16, INT16),
  uint16: integer('uint16', Uint16Array, 16, UINT16),
  int32: integer('int32', Int32Array, 32),
  uint32: wide('uint32', Uint32Array, 32),
  int64: wide('int64', BigInt64Array, 64),
  uint64: wide('uint64', BigUint64Array, 64),
  bool: {
    name: 'bool',
    dtype: 'bool',
    bits: 8,
    read: (bytes) => bytes.map((byte) => (byte ? 1 : 0)),
  } as ElementType,
};

/** The number of elements. Fails if no tensor can have that shape. */
export function checkedCount(shape: readonly number[], name: string): number {
  if (shape.length > MAX_RANK)
    fail(`'${name}' has ${shape.length} axes, above the limit of ${MAX_RANK}.`);
  if (shape.some((size) => !(size >= 0)))
    fail(`it is damaged: '${name}' has the shape [${shape.join()}].`);
  if (4 * product(shape.map((size) => size || 1)) > MAX_TENSOR_BYTES) {
    fail(
      `'${name}' has the shape [${shape.join()}], above the limit of ${MAX_TENSOR_BYTES} bytes.`,
    );
  }
  return product(shape);
}

export function requireLength(
  type: ElementType,
  bytes: Uint8Array,
  count: number,
  name: string,
): void {
  const needed = Math.ceil((count * type.bits) / 8);
  if (bytes.length !== needed)
    fail(`it is damaged: '${name}' has ${bytes.length} bytes, but needs ${needed}.`);
}

export function readElements(
  type: ElementType,
  bytes: Uint8Array,
  count: number,
  name: string,
): TypedArray {
  requireLength(type, bytes, count, name);
  return type.read(bytes.byteOffset % (type.bits / 8) === 0 ? bytes : new Uint8Array(bytes), count);
}

/** Whether a wide integer lay beyond int32. */
export function hasOverflow(type: ElementType, bytes: Uint8Array): boolean {
  const words = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  for (let at = 0; type.isWide && at + type.bits / 8 <= bytes.length; at += type.bits / 8) {
    const low = words.getInt32(at, true);
    if (low < 0 && type !== TYPES.int64) return true;
    if (type.bits === 64 && words.getInt32(at + 4, true) !== low >> 31) return true;
  }
  return false;
}
