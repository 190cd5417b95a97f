// The page of one runtime in Chromium. browser.mjs loads its scripts and calls `start`.
import {alternatingInputs} from '../workloads/workload.mjs';
import {createRunner, loadOnTfjs} from './runner.mjs';

/** What the script tags defined. */
const {tf, litert, ort} = /** @type {any} */ (globalThis);

/** @param {string} file */
const locate = (file) => (file.startsWith('generated/') ? `/${file}` : `/node_modules/${file}`);

/** @typedef {import('../workloads/workload.mjs').Session} Session */
/** @typedef {import('../workloads/workload.mjs').Workload} Workload */
/** @typedef {(threads: number, compiles: boolean) => Promise<Parameters<typeof createRunner>[0]>} Starter */

/**
 * @param {Session} session
 * @param {Workload} workload If it is no file, it has one input, of `shape`.
 * @param {number[]} shape
 * @returns {import('./runner.mjs').Loaded}
 */
function loadedOn(session, {drive}, shape = []) {
  const {upload, read, release, dispose} = session;
  if (drive) return {run: drive(session), dispose};
  const input = alternatingInputs(shape);
  return {
    dispose,
    async run(turn) {
      const outputs = await session.run([upload({shape, values: input(turn)})]);
      const values = outputs.map(read);
      outputs.forEach(release);
      return values;
    },
  };
}

/**
 * @param {string} file
 * @returns {Promise<Session>}
 */
async function openHere(file) {
  const model = await (file.endsWith('.onnx') ? tf.wasm.loadOnnxModel : tf.wasm.loadTFLiteModel)(
    locate(file),
  );
  return {
    upload: ({values, shape}) => tf.tensor(values, shape),
    run(inputs) {
      const outputs = [model.execute(inputs)].flat();
      tf.dispose(inputs);
      return outputs;
    },
    read: (tensor) => tensor.dataSync(),
    release: (tensor) => tensor.dispose(),
    dispose: () => model.dispose(),
  };
}

/** @type {Starter} */
async function startTfjs(threads, compiles) {
  tf.wasm.setThreadsCount(threads);
  if (!(await tf.setBackend('wasm')) || tf.wasm.getThreadsCount() !== threads) {
    throw new Error(`The backend did not start on ${threads} threads.`);
  }
  const host = {
    tf,
    locate,
    compile: compiles ? tf.wasm.compile : undefined,
    fetchFunc: fetch.bind(self),
  };
  return async (workload) =>
    workload.file ? loadedOn(await openHere(workload.file), workload) : loadOnTfjs(host, workload);
}

/** @type {Starter} */
async function startLiteRt(threads) {
  const folder = locate('@litertjs/core/wasm/');
  // Its workers find their script only through this global.
  const Module = {mainScriptUrlOrBlob: `${folder}litert_wasm_threaded_internal.js`};
  if (threads > 1) Object.assign(self, {Module});
  await litert.loadLiteRt(folder, {threads: threads > 1});
  return async (workload) => {
    const settings = {accelerator: 'wasm', cpuOptions: {numThreads: threads}};
    const model = await litert.loadAndCompile(
      locate(String(workload.file ?? workload.tflite)),
      settings,
    );
    /** @type {Session} */
    const session = {
      upload: ({values, shape}) => new litert.Tensor(values, shape),
      run: (inputs) => model.run(inputs).finally(() => inputs.forEach(session.release)),
      read: (tensor) => tensor.toTypedArray(),
      release: (tensor) => tensor.delete(),
      dispose: () => model.delete(),
    };
    return loadedOn(session, workload, [...model.getInputDetails()[0].shape]);
  };
}

/** @type {Starter} */
async function startOnnxRuntime(threads) {
  ort.env.wasm.numThreads = threads;
  return async (workload) => {
    const {file, name} = workload;
    const model = await ort.InferenceSession.create(
      file ? locate(file) : `/onnx/${encodeURIComponent(name)}`,
    );
    /** @type {Session} */
    const session = {
      upload: ({values, shape}) =>
        new ort.Tensor(
          values instanceof Int32Array ? BigInt64Array.from(values, BigInt) : values,
          shape,
        ),
      run: async (inputs) =>
        Object.values(
          await model.run(Object.fromEntries(inputs.map((x, i) => [model.inputNames[i], x]))),
        ),
      read: (tensor) => tensor.data,
      release() {},
      dispose: () => model.release(),
    };
    return loadedOn(session, workload, model.inputMetadata[0].shape);
  };
}

/**
 * @param {number} threads
 * @param {boolean} compiles
 */
export async function start(threads, compiles) {
  const starter = tf ? startTfjs : litert ? startLiteRt : startOnnxRuntime;
  const runner = createRunner(await starter(threads, compiles));
  return {
    ...runner,

    heapBytes: () => tf.memory().numBytesInHeapAllocated,
    bytesInUse: () => tf.memory().numBytesInHeap,

    /**
     * Milliseconds from the page's request for its first script to the first result.
     * @param {string} name
     */
    async firstResult(name) {
      await runner.load(name);
      await runner.time(0);
      return performance.now() - performance.getEntriesByType('resource')[0].startTime;
    },
  };
}
