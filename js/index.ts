// The entry point for bundlers, and for browsers as a plain ES module.
import * as core from '@tensorflow/tfjs-core';

import {embedded} from './loader/compile';
import {registerOnLoad} from './loader/register';
import {webHost} from './loader/web';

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
} = registerOnLoad(
  core,
  webHost((binary) => [embedded(binary)]),
);
