// The entry point for a script tag or importScripts. It adds `tf.wasm`.
import * as core from '@tensorflow/tfjs-core';

import {beside, compileUrl, fileOf} from './loader/compile';
import {registerOnLoad} from './loader/register';
import {webHost} from './loader/web';

/** Only valid while the script first runs. */
function scriptUrl(): string {
  const tag = typeof document === 'object' ? document.currentScript : null;
  if (tag && 'src' in tag && tag.src) return tag.src;
  // Under importScripts, a stack trace is the only thing that knows where this file came from.
  return /(\w[\w-]*:\/\/\S+?):\d+:\d+/.exec(new Error().stack ?? '')?.[1] ?? location.href;
}

const base = scriptUrl();
const host = webHost((binary) => {
  const url = beside(base, fileOf(binary));
  return [{name: url, location: url, compile: () => compileUrl(url)}];
});

const wasm = {};
for (const [name, value] of Object.entries(registerOnLoad(core, host))) {
  // The old package's script, if it is loaded next, assigns its own functions to this object.
  Object.defineProperty(wasm, name, {enumerable: true, get: () => value, set: () => undefined});
}
(globalThis as unknown as {tf: {wasm: object}}).tf.wasm = wasm;
