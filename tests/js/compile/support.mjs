import assert from 'node:assert/strict';

import {loadPackage} from '../loader/support.mjs';
import {tf} from '../reliability/support.mjs';

/** `counted(fn)` compiles it, and counts in `calls` how often it is really called. */
export async function start(t) {
  const {wasm, warnings} = loadPackage(t);
  wasm.setThreadsCount(1);
  assert.ok(await tf.setBackend('wasm'));
  const counted = (fn) => {
    const compiled = wasm.compile((...args) => (compiled.calls++, fn(...args)));
    return Object.assign(compiled, {calls: 0});
  };
  return {wasm, counted, warnings: () => warnings().filter((text) => /kestrel/.test(text))};
}

export const arrays = (result) =>
  tf.tensor_util.getTensorsInContainer(result).map((tensor) => tensor.arraySync());

/** Three calls, with other tensors each time. */
export function warmUp(compiled, ...args) {
  for (let call = 0; call < 3; call++) {
    tf.tidy(() => void compiled(...args.map((x) => (x instanceof tf.Tensor ? x.clone() : x))));
  }
}
