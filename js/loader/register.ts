import type {KernelBackend, KernelFunc} from '@tensorflow/tfjs-core';

import {defineBackend} from '../backend';
import {compileFor} from '../compile/index';
import type {Core} from '../core';
import {kernelConfigs} from '../kernels/index';
import {profileFor} from '../profile';
import * as shared from './exports';
import {FEATURES, type Platform} from './features';
import type {Host} from './host';
import {startInstance} from './instance';
import {settings} from './settings';
import {warnOnce} from './warn';

const NAME = 'wasm';
const PRIORITY = 2;
const ALREADY_STARTED =
  "another 'wasm' backend has already started and holds its tensors, so it stays. Load this " +
  "package before tf.ready(), or call tf.removeBackend('wasm') and then register(tf).";

type BackendClass = ReturnType<typeof defineBackend>;
type Exports = typeof shared & {
  BackendWasm: BackendClass;
  compile: ReturnType<typeof compileFor>;
  profile: ReturnType<typeof profileFor>;
  register: (tf: object) => void;
};

/** The key under which a factory shows its package's exports to other copies of this release. */
const EXPORTS: unique symbol = Symbol.for(`tfjs-backend-kestrel ${BUILD_VERSION} ${BUILD_ABI}`);

type Factory = (() => KernelBackend | Promise<KernelBackend>) & {[EXPORTS]?: Exports};

const classes = new WeakMap<object, BackendClass>();
const ourFactories = new WeakSet<Factory>();
const ourKernels = new WeakSet<KernelFunc>();
const guardedEngines = new WeakSet<object>();

/** The one class of the backend for a copy of tfjs-core. */
function backendClass(tf: Core): BackendClass {
  const result = classes.get(tf.KernelBackend) ?? defineBackend(tf);
  classes.set(tf.KernelBackend, result);
  return result;
}

const platformOf = (tf: Core): Platform => ({
  get threads() {
    return settings.threads;
  },
  has: (flag) => tf.env().getAsync(flag),
  fetch: (location, init) => tf.util.fetch(location, init),
});

function createFactory(tf: Core, host: Host): Factory {
  const Backend = backendClass(tf);
  async function start(): Promise<KernelBackend> {
    const instance = await startInstance(platformOf(tf), host);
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
  factory[EXPORTS] = exportsFor(tf, host);
  ourFactories.add(factory);
  return factory;
}

/**
 * Registers our kernels and flags. A few kernels from elsewhere are the program's own, and stay. If
 * most are, they are another backend's, and cannot run on this one.
 */
function claimKernels(tf: Core): void {
  const configs = kernelConfigs(tf);
  const foreign = configs.filter(({kernelName}) => {
    const present = tf.getKernel(kernelName, NAME);
    return present !== undefined && !ourKernels.has(present.kernelFunc);
  });
  if (foreign.length > configs.length / 2) {
    for (const {kernelName} of foreign) tf.unregisterKernel(kernelName, NAME);
  }
  for (const config of configs) {
    if (tf.getKernel(config.kernelName, NAME) !== undefined) continue;
    ourKernels.add(config.kernelFunc);
    tf.registerKernel(config);
  }
  for (const [flag, find] of Object.entries(FEATURES)) tf.env().registerFlag(flag, find);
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

function exportsFor(tf: Core, host: Host): Exports {
  const register = (other: object) => registerWith(other as Core, host);
  return {
    ...shared,
    BackendWasm: backendClass(tf),
    compile: compileFor(tf),
    profile: profileFor(tf),
    register,
  };
}

/** What loading the package does. Returns its exports. */
export function registerOnLoad(tf: Core, host: Host): Exports {
  // Next.js loads a package once for each layer. All copies then steer the one backend.
  const earlierCopy = (tf.findBackendFactory(NAME) as Factory | null)?.[EXPORTS];
  if (earlierCopy) return earlierCopy;
  if (NAME in tf.engine().registry) {
    // A program that already runs must not be brought down by an import.
    warnOnce('beside', ALREADY_STARTED);
  } else {
    registerWith(tf, host);
  }
  return exportsFor(tf, host);
}
