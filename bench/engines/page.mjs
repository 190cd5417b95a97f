// The page of one runtime in Chromium. browser.mjs loads its scripts and calls `start`.
import {alternatingInputs} from '../workloads/workload.mjs';
import {createRunner, loadOnTfjs} from './runner.mjs';

/** What the script tags defined. */
const {tf, litert, ort} = /** @type {any} */ (globalThis);

/** @param {string} file */
const locate = (file) => `/node_modules/${file}`;

/** @typedef {(threads: number, compiles: boolean) => Promise<Parameters<typeof createRunner>[0]>} Starter */

/** @type {Starter} */
async function startTfjs(threads, compiles) {
  tf.wasm.setThreadsCount(threads);
  if (!(await tf.setBackend('wasm')) || tf.wasm.getThreadsCount() !== threads) {
    throw new Error(`The backend did not start on ${threads} threads.`);
  }
  const compile = compiles ? tf.wasm.compile : undefined;
  return (workload) => loadOnTfjs({tf, locate, compile, fetchFunc: fetch.bind(self)}, workload);
}

/** @type {Starter} */
async function startLiteRt(threads) {
  const folder = locate('@litertjs/core/wasm/');
  // Its workers find their script only through this global.
  const Module = {mainScriptUrlOrBlob: `${folder}litert_wasm_threaded_internal.js`};
  if (threads > 1) Object.assign(self, {Module});
  await litert.loadLiteRt(folder, {threads: threads > 1});
  return async ({tflite}) => {
    const settings = {accelerator: 'wasm', cpuOptions: {numThreads: threads}};
    const model = await litert.loadAndCompile(locate(String(tflite)), settings);
    const shape = [...model.getInputDetails()[0].shape];
    const input = alternatingInputs(shape);
    return {
      dispose: () => model.delete(),
      async run(turn) {
        const x = new litert.Tensor(input(turn), shape);
        /** @type {any[]} */
        const outputs = await model.run([x]);
        const values = outputs.map((output) => output.toTypedArray());
        for (const tensor of [x, ...outputs]) tensor.delete();
        return values;
      },
    };
  };
}

/** @type {Starter} */
async function startOnnxRuntime(threads) {
  ort.env.wasm.numThreads = threads;
  return async ({name}) => {
    const session = await ort.InferenceSession.create(`/onnx/${encodeURIComponent(name)}`);
    const [{shape}] = session.inputMetadata;
    const input = alternatingInputs(shape);
    return {
      dispose: () => session.release(),
      run: async (turn) => [(await session.run({x: new ort.Tensor(input(turn), shape)})).y.data],
    };
  };
}

/**
 * @param {number} threads
 * @param {boolean} compiles
 */
export async function start(threads, compiles) {
  const starter = tf ? startTfjs : litert ? startLiteRt : startOnnxRuntime;
  return createRunner(await starter(threads, compiles));
}
