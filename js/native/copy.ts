// Copies arrays into the heap, which is a shared memory.
import type {TypedArray} from '@tensorflow/tfjs-core';

const WORD_BYTES = 8;
const SHORTEST_STAGED = 1024;
const stage = /* @__PURE__ */ new Uint8Array(2 ** 14);

const ARRAYS: Record<string, unknown> = {
  bool: Uint8Array,
  int8: Int8Array,
  uint8: Uint8Array,
  int16: Int16Array,
  uint16: Uint16Array,
  int32: Int32Array,
  uint32: Uint32Array,
  int64: BigInt64Array,
  uint64: BigUint64Array,
  float16: Uint16Array,
  float64: Float64Array,
};

/** The array that holds the bits of a dtype. */
export const arrayOf = (dtype: string) =>
  (ARRAYS[dtype] ?? Float32Array) as Float32ArrayConstructor;

/**
 * `to` is aligned. An engine copies to a shared memory byte by byte unless `from` is too, so such an
 * array goes through an aligned one.
 */
export function copyInto(to: TypedArray, from: TypedArray): void {
  // Asking a short array for its offset would cost more than it saves.
  const isPlain = from.length < SHORTEST_STAGED || from.byteOffset % WORD_BYTES === 0;
  if (isPlain || from[Symbol.toStringTag] !== to[Symbol.toStringTag]) return to.set(from);
  const [target, source] = [to, from].map(
    ({buffer, byteOffset, byteLength}) => new Uint8Array(buffer, byteOffset, byteLength),
  ) as [Uint8Array, Uint8Array];
  for (let at = 0; at < source.length; at += stage.length) {
    const part = source.subarray(at, at + stage.length);
    stage.set(part);
    target.set(stage.subarray(0, part.length), at);
  }
}
