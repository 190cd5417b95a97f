import type {KernelBackend} from '@tensorflow/tfjs-core';

import {defineBackend} from '../backend';
import type {Core} from '../core';
import {kernelConfigs} from '../kernels/index';
import {registerFlags} from './features';
import type {Host} from './host';
import {startInstance} from './instance';
import {warnOnce} from './warn';

const NAME = 'wasm';
const PRIORITY = 2;
const ALREADY_STARTED =
  "another 'wasm' backend has already started and holds its tensors, so it stays. Load this " +
  "package before tf.ready(), or call tf.removeBackend('wasm') and then register(tf).";

type BackendClass = ReturnType<typeof defineBackend>;
type Factory = () => KernelBackend | Promise<KernelBackend>;

const classes = new WeakMap<object, BackendClass>();
const ourFactories = new WeakSet<Factory>();
const guardedEngines = new WeakSet<object>();

/** The one class of the backend for a copy of tfjs-core. */
function backendClass(tf: Core): BackendClass {
  const result = classes.get(tf.KernelBackend) ?? defineBackend(tf);
  classes.set(tf.KernelBackend, result);
  return result;
}

function createFactory(tf: Core, host: Host): Factory {
  const Backend = backendClass(tf);
  async function start(): Promise<KernelBackend> {
    const instance = await startInstance(tf, host);
    try {
      // The engine drops a backend that was removed while it started, without disposing it.
      if (!Object.values(tf.engine().registryFactory).some((entry) => entry.factory === factory)) {
        throw new Error('The wasm backend was removed while it started.');
      }
      return new Backend(instance);
    } catch (error) {
      instance.stop();
      throw error;
    }
  }
  // The engine calls the factory anew for each setBackend during a start, and keeps one result.
  let starting: Promise<KernelBackend> | undefined;
  const factory: Factory = () =>
    (starting ??= start()
      .catch((error: unknown) => {
        // The engine logs only `stack`, which in Firefox and Safari lacks the message.
        if (error instanceof Error && !error.stack?.includes(error.message)) {
          error.stack = `${error.message}\n${error.stack}`;
        }
        throw error;
      })
      .finally(() => (starting = undefined)));
  ourFactories.add(factory);
  return factory;
}

/** Makes our kernels and flags the only ones under the backend's name. */
function claimKernels(tf: Core): void {
  for (const {kernelName} of tf.getKernelsForBackend(NAME)) tf.unregisterKernel(kernelName, NAME);
  kernelConfigs(tf).forEach(tf.registerKernel);
  registerFlags(tf);
}

function warnOfOldPackage(): void {
  warnOnce(
    'beside',
    "another 'wasm' backend was loaded too, and this one takes its place. Alias " +
      '@tensorflow/tfjs-backend-wasm to tfjs-backend-kestrel to load only one.',
  );
}

/**
 * If the old package is loaded after us, the engine refuses its backend but has already let it
 * overwrite our kernels. Its call to registerBackend is the moment to put ours back.
 */
function guardKernels(tf: Core): void {
  const engine = tf.engine();
  if (guardedEngines.has(engine)) return;
  guardedEngines.add(engine);
  const registerBackend = engine.registerBackend.bind(engine);
  engine.registerBackend = (name, factory, priority) => {
    if (name !== NAME || ourFactories.has(factory) || !isOurs(tf)) {
      return registerBackend(name, factory, priority);
    }
    claimKernels(tf);
    warnOfOldPackage();
    return false;
  };
}

function isOurs(tf: Core): boolean {
  return ourFactories.has(tf.findBackendFactory(NAME));
}

/** Registers the backend and its kernels with a copy of tfjs-core. */
function registerWith(tf: Core, host: Host): void {
  if (typeof (tf as Partial<Core> | undefined)?.registerBackend !== 'function') {
    throw new TypeError('register: expected the namespace of @tensorflow/tfjs-core, such as tf.');
  }
  if (isOurs(tf)) return;
  if (tf.findBackendFactory(NAME)) {
    if (NAME in tf.engine().registry) throw new Error(`register: ${ALREADY_STARTED}`);
    tf.removeBackend(NAME);
    warnOfOldPackage();
  }
  claimKernels(tf);
  tf.registerBackend(NAME, createFactory(tf, host), PRIORITY);
  guardKernels(tf);
}

interface HostExports {
  readonly BackendWasm: BackendClass;
  readonly register: (tf: object) => void;
}

/** What loading the package does. Returns the exports that depend on the core or the host. */
export function registerOnLoad(tf: Core, host: Host): HostExports {
  if (!isOurs(tf) && NAME in tf.engine().registry) {
    // A program that already runs must not be brought down by an import.
    warnOnce('beside', ALREADY_STARTED);
  } else {
    registerWith(tf, host);
  }
  return {BackendWasm: backendClass(tf), register: (other) => registerWith(other as Core, host)};
}
