// Engines in headless Chromium, each with a page of its own.
import path from 'node:path';

import {buildSync} from 'esbuild';

import {launchBrowser} from '../../scripts/lib/chromium.mjs';
import {folderReply, startServer} from '../../scripts/lib/server.mjs';
import {ROOT} from '../../scripts/lib/shell.mjs';
import {generatedFile} from '../networks/index.mjs';
import {findWorkload} from '../workloads/index.mjs';
import {ONNX_TYPES, toOnnx} from './onnx.mjs';

/** @typedef {import('../race.mjs').Engine} Engine */
/** @typedef {Engine & {again(): Promise<PageEngine>}} PageEngine `again` opens a page with empty caches. */
/** @typedef {Pick<Engine, 'label' | 'accepts'> & {scripts: string[]}} Runtime */

/**
 * @typedef {object} Setup
 * @property {number} threads
 * @property {boolean} [compiles] Whether kestrel compiles its models.
 * @property {string} [jsFlags] For V8, in every runtime.
 * @property {boolean} [isAlone] Whether to start none of the peers.
 * @property {boolean} [isOpen] Whether the pages lack the headers that isolate them.
 */

const TFJS = '/node_modules/@tensorflow/tfjs/dist/tf.min.js';

/** @type {Runtime[]} */
const RUNTIMES = [
  {label: 'kestrel', scripts: [TFJS, '/dist/tf-backend-wasm.js']},
  {
    label: 'old backend',
    scripts: [TFJS, '/node_modules/@tensorflow/tfjs-backend-wasm/dist/tf-backend-wasm.js'],
  },
  {
    label: 'LiteRT.js',
    // Made on request, and named as if it lay beside the binaries, where its workers look.
    scripts: ['/node_modules/@litertjs/core/wasm/bundle.js'],
    accepts: ({tflite, file = tflite}) => file?.endsWith('.tflite') ?? false,
  },
  {
    label: 'onnxruntime-web',
    scripts: ['/node_modules/onnxruntime-web/dist/ort.wasm.min.js'],
    accepts: ({op, file}) => file?.endsWith('.onnx') ?? (op !== undefined && op.kind in ONNX_TYPES),
  },
];

/** The loaders need only the core of TF.js. */
const FILE_RUNTIMES = [
  {
    label: 'kestrel loaders',
    scripts: [
      '/node_modules/@tensorflow/tfjs-core/dist/tf-core.min.js',
      ...['tf-backend-wasm', 'kestrel-onnx', 'kestrel-tflite'].map(
        (name) => `/dist/${name}.min.js`,
      ),
    ],
  },
  ...RUNTIMES.slice(2),
];

const FOLDERS = Object.fromEntries(
  ['bench', 'dist', 'node_modules'].map((name) => [`/${name}/`, path.join(ROOT, name)]),
);

/** @type {string | undefined} */
let liteRtBundle;

function bundleLiteRt() {
  const stdin = {contents: "export * from '@litertjs/core'", resolveDir: ROOT};
  return buildSync({stdin, bundle: true, globalName: 'litert', write: false}).outputFiles[0].text;
}

/**
 * @param {string} pathname
 * @returns {import('../../scripts/lib/server.mjs').Reply}
 */
function replyTo(pathname) {
  const [, kind, name] = pathname.split('/').map(decodeURIComponent);
  const runtime =
    kind === 'page' && [...RUNTIMES, ...FILE_RUNTIMES].find(({label}) => label === name);
  if (runtime) {
    const tags = runtime.scripts.map((src) => `<script src="${src}"></script>`);
    return {type: 'text/html', body: `<body>${tags.join('')}`};
  }
  if (kind === 'generated') return {body: generatedFile(name)};
  const op = kind === 'onnx' && findWorkload(name).op;
  if (op) return {body: toOnnx(op)};
  if (pathname.endsWith('/wasm/bundle.js'))
    return {type: 'text/javascript', body: (liteRtBundle ??= bundleLiteRt())};
  return folderReply(FOLDERS, pathname);
}

/**
 * @param {import('playwright-core').Browser} browser
 * @param {string} origin
 * @param {Runtime} runtime
 * @param {Setup} setup
 * @returns {Promise<PageEngine>}
 */
async function openEngine(browser, origin, runtime, {threads, compiles}) {
  const {label, accepts} = runtime;
  const page = await browser.newPage();
  // The old backend takes at most half of the cores that the browser reports.
  await page.addInitScript((value) => {
    Object.defineProperty(navigator, 'hardwareConcurrency', {value});
  }, 2 * threads);
  await page.goto(`${origin}/page/${label}`);
  const runner = await page.evaluateHandle(
    `import('/bench/engines/page.mjs').then((page) => page.start(${threads}, ${compiles}))`,
  );
  return {
    label,
    accepts,
    close: () => page.close(),
    again: () => openEngine(browser, origin, runtime, {threads, compiles}),
    call: (method, ...args) =>
      runner.evaluate((/** @type {any} */ self, {method, args}) => self[method](...args), {
        method,
        args,
      }),
  };
}

/**
 * Starts the runtimes that can run any of the workloads, for the length of `use`.
 * @template T
 * @param {import('../workloads/workload.mjs').Workload[]} workloads
 * @param {Setup} setup
 * @param {(engines: PageEngine[], version: string) => Promise<T>} use
 */
export async function withBrowserEngines(workloads, setup, use) {
  const browser = await launchBrowser(setup.jsFlags ? [`--js-flags=${setup.jsFlags}`] : []);
  const {origin, close} = await startServer((pathname) => ({
    ...replyTo(pathname),
    ...(setup.isOpen && {headers: {}}),
  }));
  /** @type {Runtime[]} */
  const runtimes = workloads.some(({file}) => file) ? FILE_RUNTIMES : RUNTIMES;
  const wanted = runtimes.filter(({accepts}) => !accepts || workloads.some(accepts));
  try {
    const engines = [];
    for (const runtime of setup.isAlone ? wanted.slice(0, 1) : wanted) {
      engines.push(await openEngine(browser, origin, runtime, setup));
    }
    return await use(engines, `Chromium ${parseInt(browser.version())}`);
  } finally {
    close();
    await browser.close();
  }
}
