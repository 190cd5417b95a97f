import {createRequire} from 'node:module';
import {setTimeout} from 'node:timers/promises';
import v8 from 'node:v8';
import vm from 'node:vm';

export const require = createRequire(import.meta.url);
export const tf = require('@tensorflow/tfjs-core');

/** The binary that this Node picks with no flag set. */
export const BINARY =
  process.env.KESTREL_EXPECTED_BINARY ??
  (parseInt(process.versions.node) > 20 ? 'relaxed-simd' : 'simd');

/** Loads the package anew, with no settings or warnings behind it, for the length of one test. */
export function loadPackage(t) {
  const flags = {...tf.env().getFlags()};
  const warn = t.mock.method(console, 'warn', () => {});
  delete require.cache[require.resolve('tfjs-backend-kestrel')];
  const wasm = require('tfjs-backend-kestrel');
  t.after(() => {
    if (tf.findBackendFactory('wasm')) tf.removeBackend('wasm');
    tf.env().setFlags(flags);
  });
  return {wasm, warnings: () => warn.mock.calls.map((call) => call.arguments[0])};
}

/** Removes the backend and starts it again. */
export function restart(wasm) {
  tf.removeBackend('wasm');
  wasm.register(tf);
  return tf.setBackend('wasm');
}

/** Whether a product that is large enough to be split over threads comes out right. */
export function multiplies() {
  return tf.tidy(() => {
    const ones = tf.tensor(new Float32Array(256 * 256).fill(1), [256, 256]);
    return tf
      .matMul(ones, ones)
      .dataSync()
      .every((value) => value === 256);
  });
}

export function collectGarbage() {
  v8.setFlagsFromString('--expose-gc');
  vm.runInNewContext('gc')();
}

/** Whether the target of a WeakRef goes away. */
export async function isCollected(reference) {
  for (let attempt = 0; attempt < 100 && reference.deref(); attempt++) {
    await setTimeout(20);
    collectGarbage();
  }
  return reference.deref() === undefined;
}
