import type {WasmFileMap} from '../public';
import {identify} from './compile';
import {messageOf} from './warn';

/** The names by which @tensorflow/tfjs-backend-wasm knows its binaries. */
const OLD_FILES = [
  'tfjs-backend-wasm.wasm',
  'tfjs-backend-wasm-simd.wasm',
  'tfjs-backend-wasm-threaded-simd.wasm',
] as const;

const OUR_FILES = ['kestrel-simd.wasm', 'kestrel-relaxed-simd.wasm'] as const;

export type Place = {file: string} | {prefix: string} | {map: WasmFileMap};

/** What the user has asked of the next start. */
export const settings: {
  place?: Place | {module: WebAssembly.Module};
  usePlatformFetch: boolean;
  threads?: number;
} = {usePlatformFetch: false};

export function setWasmPath(path: string, usePlatformFetch = false): void {
  if (typeof path !== 'string') {
    throw new TypeError(`setWasmPath: the path must be a string, but is ${String(path)}.`);
  }
  Object.assign(settings, {place: {file: path}, usePlatformFetch});
}

export function setWasmPaths(
  prefixOrFileMap: string | WasmFileMap,
  usePlatformFetch = false,
): void {
  if (typeof prefixOrFileMap === 'string') {
    Object.assign(settings, {place: {prefix: prefixOrFileMap}, usePlatformFetch});
    return;
  }
  const map = {...prefixOrFileMap};
  const missing = (files: readonly (keyof WasmFileMap)[]) => files.filter((file) => !map[file]);
  if (missing(OUR_FILES).length > 0 && missing(OLD_FILES).length > 0) {
    const files = missing(OLD_FILES).length < OLD_FILES.length ? OLD_FILES : OUR_FILES;
    throw new Error(
      `setWasmPaths: the map has no entry for ${missing(files).join(', ')}. Give a path for ` +
        'each binary, or a string that names the folder which holds them.',
    );
  }
  Object.assign(settings, {place: {map}, usePlatformFetch});
}

export function setWasmModule(module: object): void {
  try {
    identify(module);
  } catch (cause) {
    throw new TypeError(`setWasmModule: ${messageOf(cause)}.`, {cause});
  }
  settings.place = {module};
}

export function setThreadsCount(numThreads: number): void {
  if (!Number.isFinite(numThreads) || (numThreads < 0 && numThreads !== -1)) {
    throw new RangeError(
      `setThreadsCount: expected a number of threads, or -1 for the default, but got ` +
        `${typeof numThreads} ${numThreads}.`,
    );
  }
  // Programs pass such values as `hardwareConcurrency / 2` and `hardwareConcurrency - 1`.
  settings.threads = numThreads === -1 ? undefined : Math.max(1, Math.floor(numThreads));
}
