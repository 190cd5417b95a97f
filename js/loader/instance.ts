import type {Core} from '../core';
import type {BinaryName} from '../public';
import {loadBinary} from './binary';
import {chooseBinary, hasThreads} from './features';
import type {Host} from './host';
import {importsFor} from './imports';
import {createMemory} from './memory';
import {settings} from './settings';
import {chooseThreadCount, startWorkers} from './threads';

/** A running binary with its workers. */
export interface Instance {
  readonly exports: WebAssembly.Exports;
  readonly memory: WebAssembly.Memory;
  readonly binary: BinaryName;
  /** How many threads share the work, the caller included. */
  readonly threads: number;
  /** Ends the workers. */
  stop(): void;
}

interface LoaderExports extends WebAssembly.Exports {
  _initialize(): void;
  malloc(bytes: number): number;
  kestrel_threads_use(count: number): number;
  kestrel_threads_stop(): number;
}

let latest: Instance | undefined;

/** The instance that was started last, unless it has been stopped. */
export function runningInstance(): Instance {
  if (!latest) {
    throw new Error("WASM backend not initialized. Await tf.setBackend('wasm') first.");
  }
  return latest;
}

export async function startInstance(tf: Core, host: Host): Promise<Instance> {
  const wanted = await chooseBinary(tf);
  const count = chooseThreadCount(settings.threads, await hasThreads(tf), host);
  const {module, binary, location} = await loadBinary(tf, host, wanted);
  const memory = createMemory();
  const {exports: untyped} = await WebAssembly.instantiate(module, importsFor(memory));
  const exports = untyped as LoaderExports;
  exports._initialize();

  const workers = await startWorkers(count - 1, host.workerStarters(location), {
    module,
    memory,
    allocate: (bytes) => exports.malloc(bytes) >>> 0,
  });
  const threads = 1 + workers.ready;
  exports.kestrel_threads_use(threads);

  const instance: Instance = {
    exports,
    memory,
    binary,
    threads,
    stop() {
      exports.kestrel_threads_stop();
      workers.terminate();
      if (latest === instance) latest = undefined;
    },
  };
  latest = instance;
  return instance;
}
