import type {BinaryName} from '../public';
import {loadBinary} from './binary';
import {chooseBinary, type Platform} from './features';
import type {Channel, Host} from './host';
import {type Hooks, importsFor} from './imports';
import type {Leader} from './leader';
import {createMemory} from './memory';
import {Pool, type PoolExports} from './pool';
import {chooseThreadCount} from './threads';

/** A running binary with its workers. */
export interface Instance {
  readonly exports: WebAssembly.Exports;
  readonly memory: WebAssembly.Memory;
  readonly hooks: Hooks;
  readonly binary: BinaryName;
  /** How many threads share the work, the caller included. */
  readonly threads: number;
  readonly leader: Leader | undefined;
  /** Calls back once other events have had their turn, on a host that can do so without a timer. */
  readonly nextTurn: ((callback: () => void) => void) | undefined;
  /** Ends the workers. */
  stop(): void;
}

interface LoaderExports extends PoolExports {
  _initialize(): void;
}

let latest: Instance | undefined;
let lastRemoval: Promise<void> | undefined;

/** The instance that was started last, unless it has been stopped. */
export function runningInstance(): Instance {
  if (!latest) {
    throw new Error("WASM backend not initialized. Await tf.setBackend('wasm') first.");
  }
  return latest;
}

/** The workers of a removed backend hold its memory until they have ended. */
async function reclaim(host: Host, bytes: number, workersEnded: Promise<unknown>): Promise<void> {
  await workersEnded;
  host.reportGarbage?.(bytes);
}

/** A new channel each time, since Node serves one port for as long as it has messages. */
function afterMessage({port1, port2}: Channel, callback: () => void): void {
  port1.onmessage = () => {
    port1.close();
    callback();
  };
  port2.postMessage(null);
}

export async function startInstance(platform: Platform, host: Host): Promise<Instance> {
  const wanted = await chooseBinary(platform);
  const asked = platform.threads;
  const count = chooseThreadCount(
    asked,
    !!(await platform.has('WASM_HAS_MULTITHREAD_SUPPORT')),
    host,
  );
  const {module, binary, location} = await loadBinary(platform, host, wanted);
  await lastRemoval;
  const memory = createMemory();
  const hooks: Hooks = {};
  const exports = (await host.instantiate(module, importsFor(memory, hooks)))
    .exports as LoaderExports;
  exports._initialize();

  const pool = new Pool(count, host.workerStarters(location), exports, {module, memory});
  // WebKit cannot end a worker that waits in wasm, so one that outlived its page would stay.
  const unwatch =
    count > 1
      ? host.watchPage?.(
          () => pool.pause(),
          () => pool.resume(),
        )
      : undefined;
  // A program that names a count can tell from getThreadsCount whether it got that many.
  if (asked !== undefined) await pool.settle();

  const {Channel} = host;
  const instance: Instance = {
    exports,
    memory,
    hooks,
    binary,
    leader: pool.leader,
    nextTurn: Channel && ((callback) => afterMessage(new Channel(), callback)),
    get threads() {
      return pool.threads;
    },
    stop() {
      unwatch?.();
      lastRemoval = reclaim(host, memory.buffer.byteLength, pool.end());
      if (latest === instance) latest = undefined;
    },
  };
  latest = instance;
  return instance;
}
