// The entry point for Node.
import * as core from '@tensorflow/tfjs-core';

import {nodeHost} from './loader/node';
import {registerOnLoad} from './loader/register';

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
} = registerOnLoad(core, nodeHost);
