// What a workload is. These modules load under Node and in the browser, so they import no package.

/** @typedef {typeof import('@tensorflow/tfjs')} Tf */

/**
 * @typedef {object} Host
 * @property {Tf} tf
 * @property {(file: string) => string} locate The URL of a file of an npm package.
 * @property {typeof fetch} fetchFunc
 * @property {number} [batch]
 * @property {typeof import('tfjs-backend-kestrel').compile} [compile] Given if a model is to use it.
 */

/**
 * @typedef {object} Job
 * @property {(turn: number) => any} run Returns tensors or a number. Its other tensors are disposed.
 * @property {() => void} dispose
 */

/** @typedef {{shape: number[], values: Float32Array | Int32Array}} Feed */

/**
 * A file on some runtime, with that runtime's own tensors.
 * @typedef {object} Session
 * @property {(feed: Feed) => any} upload
 * @property {(inputs: any[]) => any[] | Promise<any[]>} run Releases its inputs.
 * @property {(tensor: any) => ArrayLike<number>} read
 * @property {(tensor: any) => void} release
 * @property {() => unknown} dispose
 */

/**
 * It has either `prepare`, or `file` and `drive`.
 * @typedef {object} Workload
 * @property {string} name
 * @property {(host: Host) => Job | Promise<Job>} [prepare]
 * @property {string} [file] An ONNX or TFLite file of an npm package, or under `generated/`.
 * @property {number} [weightBytes]
 * @property {number} [warmUpMs] Where it needs longer than its section gives.
 * @property {(session: Session) => (turn: number) => Promise<ArrayLike<number>[]>} [drive]
 * @property {number} [tolerance] Of an output's largest magnitude, where rounding is amplified.
 * @property {string} [tflite] The same model for LiteRT.js.
 * @property {import('./ops.mjs').Op} [op]
 */

/**
 * Seeded values from `low` up to `high`, so that every engine sees the same.
 * @param {number[]} shape
 * @param {number} seed
 */
export function randomValues(shape, seed, low = 0, high = 1) {
  const values = new Float32Array(shape.reduce((size, side) => size * side, 1));
  let state = Math.imul(seed + 1, 0x9e3779b1);
  for (let i = 0; i < values.length; i++) {
    state = (Math.imul(state, 1664525) + 1013904223) | 0;
    values[i] = low + ((high - low) * (state >>> 8)) / 2 ** 24;
  }
  return values;
}

/**
 * Two inputs that take turns, so that no engine can answer from the call before.
 * @param {number[]} shape
 * @param {string} dtype An int32 input is a picture, from 0 to 255.
 */
export function alternatingInputs(shape, dtype = 'float32') {
  const inputs = [1, 2].map((seed) =>
    dtype === 'int32'
      ? Int32Array.from(randomValues(shape, seed, 0, 256))
      : randomValues(shape, seed),
  );
  return (/** @type {number} */ turn) => inputs[turn % 2];
}

/**
 * A shape, for floats from -1 to 1, or a shape and a bound, for indices.
 * @typedef {number[] | {shape: number[], below: number}} Operand
 */

/**
 * A call on operands that are already on the backend.
 * @param {string} name
 * @param {Operand[]} operands
 * @param {(tf: Tf, ...tensors: any[]) => unknown} forward
 * @returns {Workload}
 */
export const call = (name, operands, forward) => ({
  name,
  prepare({tf}) {
    const tensors = operands.map((operand, seed) => {
      if (Array.isArray(operand)) return tf.tensor(randomValues(operand, seed, -1, 1), operand);
      const {shape, below} = operand;
      return tf.tensor(Int32Array.from(randomValues(shape, seed, 0, below)), shape, 'int32');
    });
    return {run: () => forward(tf, ...tensors), dispose: () => tf.dispose(tensors)};
  },
});
