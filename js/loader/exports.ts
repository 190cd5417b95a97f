// The exports that are the same on every host.
import type {BinaryName} from '../public';
import {runningInstance} from './instance';

export {setThreadsCount, setWasmModule, setWasmPath, setWasmPaths} from './settings';

export const version_wasm: string = BUILD_VERSION;

export function getThreadsCount(): number {
  return runningInstance().threads;
}

export function getBinaryName(): BinaryName {
  return runningInstance().binary;
}
