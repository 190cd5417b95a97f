// The process of one TF.js backend. node.mjs calls these methods.
import fs from 'node:fs/promises';
import {createRequire} from 'node:module';
import {setTimeout as pause} from 'node:timers/promises';

import {findWorkload} from '../workloads/index.mjs';
import {createRunner, loadOnTfjs} from './runner.mjs';

const require = createRequire(import.meta.url);

/** @type {import('../workloads/workload.mjs').Host} */
const host = {
  tf: require('@tensorflow/tfjs'),
  locate: (file) => new URL(`../../node_modules/${file}`, import.meta.url).href,
  fetchFunc: async (url) => new Response(await fs.readFile(new URL(String(url)))),
};
const {tf} = host;

/** @type {Record<string, string>} */
const PACKAGES = {kestrel: 'tfjs-backend-kestrel', old: '@tensorflow/tfjs-backend-wasm'};

/**
 * @param {string} name
 * @returns {Promise<void>}
 */
async function setBackend(name) {
  if (!(await tf.setBackend(name))) throw new Error(`The ${name} backend did not start.`);
}

/** @typedef {{backend: 'kestrel' | 'old' | 'cpu', threads?: number, binary?: string, compiles?: boolean}} Setup */

/** @type {Record<string, (...args: any[]) => unknown>} */
const METHODS = {
  ...createRunner((workload, options) => loadOnTfjs({...host, ...options}, workload)),

  /** @param {Setup} setup */
  async start({backend, threads = 1, binary, compiles}) {
    if (backend === 'cpu') {
      // Silences its advice to install the native backend.
      tf.enableProdMode();
      return setBackend('cpu');
    }
    const wasm = require(PACKAGES[backend]);
    if (compiles) host.compile = wasm.compile;
    wasm.setThreadsCount(threads);
    await setBackend('wasm');
    const running = [wasm.getBinaryName?.(), wasm.getThreadsCount()];
    if (running[0] !== binary || running[1] !== threads) {
      throw new Error(`The ${backend} backend runs ${running[0]} on ${running[1]} threads.`);
    }
  },

  /**
   * Milliseconds from loading the backend's package to the first result of a model.
   * @param {Setup} setup
   * @param {string} name
   */
  async coldStart(setup, name) {
    // Node loads its fetch classes on first use, which is no cost of a backend.
    await new Response('').text();
    const start = performance.now();
    await METHODS.start(setup);
    await METHODS.load(name);
    await METHODS.time(0);
    return performance.now() - start;
  },

  /**
   * Milliseconds from loading the backend's package until it is ready, on its default threads.
   * @param {Setup} setup
   */
  async timeToReady({backend}) {
    const start = performance.now();
    require(PACKAGES[backend]);
    await setBackend('wasm');
    return performance.now() - start;
  },

  /**
   * Runs a frame every 33 ms for `ms`, and returns the CPU time of all threads for one.
   * @param {number} ms
   */
  async cpuTimeOfFrames(ms) {
    const frames = Math.ceil(ms / 33);
    const before = process.cpuUsage();
    for (let i = 0; i < frames; i++) await Promise.all([pause(33), METHODS.time(0)]);
    const {user, system} = process.cpuUsage(before);
    return (user + system) / 1000 / frames;
  },

  /** The steps of a call, after others that wake the threads, and the time outside them. */
  async profile() {
    await METHODS.time(20);
    const steps = await require(PACKAGES.kestrel).profile(async () => void (await METHODS.time(0)));
    return {steps: [...steps], otherMs: steps.recordingMs + steps.planningMs};
  },

  bytesInUse: () => /** @type {any} */ (tf.memory()).numBytesInHeap,

  /** WebAssembly memory never shrinks, so its size is its peak. Neither backend publishes it. */
  heapBytes() {
    const {instance, wasm} = /** @type {any} */ (tf.backend());
    return (instance?.memory ?? wasm.HEAPU8).buffer.byteLength;
  },

  /**
   * Counts the multiply-adds of a workload's convolutions and matrix products.
   * @param {string} name
   */
  async multiplyAdds(name) {
    const loaded = await loadOnTfjs(host, findWorkload(name));
    const {kernels} = await tf.profile(async () => void (await loaded.run(0)));
    loaded.dispose();
    const size = tf.util.sizeFromShape;
    const counts = kernels.map(({name, inputShapes: [x, w], outputShapes: [y]}) => {
      if (/DepthwiseConv2(D|dNative)$/.test(name)) return size(y) * w[0] * w[1];
      if (/Conv2D$/.test(name)) return size(y) * w[0] * w[1] * w[2];
      return /MatMul$/.test(name) ? (size(x) * size(y)) / size(y.slice(0, -1)) : 0;
    });
    return counts.reduce((sum, count) => sum + count);
  },
};

process.on('message', async (/** @type {[string, ...unknown[]]} */ [method, ...args]) => {
  try {
    process.send?.({result: await METHODS[method](...args)});
  } catch (error) {
    process.send?.({error: /** @type {Error} */ (error).message});
  }
});
