// The entry point for service workers, which forbid a dynamic import. It holds both binaries.
import * as core from '@tensorflow/tfjs-core';

import relaxedSimd from './kestrel-relaxed-simd.mjs';
import simd from './kestrel-simd.mjs';
import {compileText} from './loader/compile';
import {registerOnLoad} from './loader/register';
import {webHost} from './loader/web';

const host = webHost((binary) => [
  {name: 'the inline binary', compile: () => compileText(binary === 'simd' ? simd : relaxedSimd)},
]);

export const {
  BackendWasm,
  compile,
  getBinaryName,
  getThreadsCount,
  profile,
  register,
  setThreadsCount,
  setWasmModule,
  setWasmPath,
  setWasmPaths,
  version_wasm,
} = registerOnLoad(core, host);
