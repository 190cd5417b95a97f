// Data that a function makes in JavaScript becomes a constant of its plan. That is right only if it
// is the same at each call, so two calls are compared.
import type {DataType} from '@tensorflow/tfjs-core';

import type {Values} from '../native/operand';

/** FNV-1a, over words where the elements allow. */
function hash(values: Values): number {
  let sum = 0x811c9dc5;
  const words =
    !Array.isArray(values) && values.BYTES_PER_ELEMENT === 4
      ? new Int32Array(values.buffer, values.byteOffset, values.length)
      : values;
  for (let i = 0; i < words.length; i++) {
    const word = words[i]!;
    sum = Math.imul(sum ^ (typeof word === 'object' ? hash(word) : word), 0x01000193);
    sum ^= sum >>> 15;
  }
  return sum;
}

export const fingerprintOf = (values: Values, shape: readonly number[], dtype: DataType): string =>
  `${dtype} ${shape.join()} ${hash(values)}`;

/** What `tf.browser.fromPixels` uploads. A video shows the same frame at two calls in a row. */
export const looksLikePixels = (shape: readonly number[], dtype: DataType): boolean =>
  dtype === 'int32' && shape.length === 3 && shape[2]! <= 4 && shape[0]! * shape[1]! >= 256;
