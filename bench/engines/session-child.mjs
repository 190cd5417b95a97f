// One package with onnxruntime's API in a process of its own, on one workload.
import fs from 'node:fs';
import {createRequire} from 'node:module';

import {GENERATION} from '../workloads/generation.mjs';
import {REAL_DECODERS, REAL_MODELS} from '../workloads/sessions.mjs';

/** @type {() => Promise<ArrayLike<number>>} */
let job;
let calls = 1;

const METHODS = {
  /** @param {{module: string, name: string, threads: number}} setup */
  async load({module, name, threads}) {
    // The addon cannot read one.
    if (module.endsWith('onnxruntime-node')) Reflect.deleteProperty(globalThis, 'Float16Array');
    /** @type {import('../workloads/sessions.mjs').Ort} */
    const ort = createRequire(import.meta.url)(module);
    ort.env.wasm.numThreads = threads;
    const [workload] = [...REAL_MODELS, ...REAL_DECODERS, ...GENERATION].filter(
      (one) => one.name === name,
    );
    const options = /** @type {const} */ ({logSeverityLevel: 3, intraOpNumThreads: threads});
    const session = await ort.InferenceSession.create(await workload.file(), options);
    const feedsOf = workload.feeder(ort, session);
    calls = workload.calls ?? 1;
    /** @type {import('../workloads/sessions.mjs').Tensors} */
    let results = {};
    job = async () => {
      let output;
      for (let call = 0; call < calls; call++) {
        results = await session.run(feedsOf(call, call > 0 ? results : undefined, results));
        output = results[session.outputNames[0]].data;
      }
      return /** @type {Float32Array} */ (output);
    };
  },

  sample: () => job(),

  /** @param {number} ms */
  async time(ms) {
    const start = performance.now();
    let jobs = 0;
    do await job();
    while ((jobs++, performance.now() - start < ms));
    return (performance.now() - start) / jobs / calls;
  },

  // On Linux, maxRSS starts from the size of the process that forked this one.
  peakBytes: () =>
    1024 *
    (process.platform === 'linux'
      ? Number(/VmHWM:\s*(\d+)/.exec(fs.readFileSync('/proc/self/status', 'utf8'))?.[1])
      : process.resourceUsage().maxRSS),
};

process.on('message', async (/** @type {[keyof typeof METHODS, any]} */ [method, argument]) => {
  try {
    process.send?.({result: await METHODS[method](argument)});
  } catch (error) {
    process.send?.({error: String(error)});
  }
});
