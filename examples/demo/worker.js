// Runs the portrait on one backend, off the page's thread. A message is a call: see engine.mjs.

/** @typedef {typeof import('@tensorflow/tfjs') & {wasm: typeof import('tfjs-backend-kestrel')}} Tf */

const scope = /** @type {{tf: Tf, importScripts(...urls: string[]): void}} */ (
  /** @type {unknown} */ (self)
);
const pipeline = import('../portrait/pipeline.mjs');

/** @type {ReturnType<typeof import('../portrait/pipeline.mjs').portraitJob>} */
let job;

/** @param {string} folder */
function loadScripts(folder) {
  scope.importScripts(
    'tensorflow/tfjs-core/dist/tf-core.min.js',
    'tensorflow/tfjs-converter/dist/tf-converter.min.js',
    `${folder}tf-backend-wasm.min.js`,
  );
  return scope.tf;
}

async function startBackend() {
  if (!(await scope.tf.setBackend('wasm'))) {
    throw new Error('The backend did not start. The console has the cause.');
  }
  return scope.tf.wasm.getThreadsCount();
}

/** @type {Record<string, (argument: any) => Promise<unknown>>} */
const METHODS = {
  async startKestrel() {
    const tf = loadScripts('kestrel/');
    return {threads: await startBackend(), binary: tf.wasm.getBinaryName()};
  },

  /** @param {number} threads */
  async startOld(threads) {
    // It takes at most half of the cores, and a fair race gives it as many threads as ours.
    Object.defineProperty(navigator, 'hardwareConcurrency', {value: 2 * threads});
    const folder = new URL('tensorflow/tfjs-backend-wasm/dist/', location.href).href;
    const tf = loadScripts(folder);
    tf.wasm.setWasmPaths(folder);
    tf.wasm.setThreadsCount(threads);
    return {threads: await startBackend()};
  },

  async loadModels() {
    const {MODELS, portraitJob} = await pipeline;
    /** @type {import('@tensorflow/tfjs-converter').GraphModel[]} */
    const models = [];
    for (const name of MODELS) {
      /** @param {number} done */
      const onProgress = (done) => postMessage({progress: (models.length + done) / MODELS.length});
      models.push(await scope.tf.loadGraphModel(`models/${name}.json`, {onProgress}));
    }
    // The old backend has no compile.
    job = portraitJob(scope.tf, models, scope.tf.wasm.compile);
  },

  run: (pixels) => job(pixels),
};

onmessage = ({data: {method, argument}}) =>
  METHODS[method](argument).then(
    (result) => postMessage({result}),
    (error) => postMessage({error: error.message}),
  );
