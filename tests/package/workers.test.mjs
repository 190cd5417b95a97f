// Service workers, and what becomes of the pool's workers when a page goes away.
import assert from 'node:assert/strict';
import path from 'node:path';
import {after, test} from 'node:test';

import * as esbuild from 'esbuild';

import {launchBrowser, open, serve, visit} from './support/browser.mjs';
import {NAME, createProject, writeFiles} from './support/project.mjs';

const browser = await launchBrowser();
after(() => browser.close());
const project = createProject();

const SPLIT = {format: 'esm', splitting: true};
const SCRIPTS = `importScripts(
  '/node_modules/@tensorflow/tfjs-core/dist/tf-core.min.js',
  '/node_modules/${NAME}/dist/tf-backend-wasm.min.js');
  const {wasm} = tf;`;
const importing = (name) =>
  `import * as tf from '@tensorflow/tfjs-core'; import * as wasm from '${name}';`;

/** Starts the backend in a service worker, with the default number of threads. */
async function inServiceWorker(t, loading, options) {
  const folder = t.name.replace(/\W+/g, '-');
  writeFiles(project, {
    [`${folder}/source.js`]: `
      import {convolve} from '../convolve.mjs';
      ${loading}
      const warnings = [];
      console.warn = (text) => warnings.push(text);
      onmessage = async ({source}) =>
        source.postMessage(JSON.stringify({...(await convolve(tf, wasm, -1)), warnings}));`,
    [`${folder}/index.html`]: `<script type="module">
      const {serviceWorker} = navigator;
      serviceWorker.onmessage = ({data}) => console.log(data);
      await serviceWorker.register('worker.js', {type: '${options.format ? 'module' : 'classic'}'});
      (await serviceWorker.ready).active.postMessage('start');
    </script>`,
  });
  const outdir = path.join(project, folder);
  const entryPoints = {worker: `${outdir}/source.js`};
  await esbuild.build({entryPoints, outdir, bundle: true, ...options});
  const {origin} = await serve(t, project);
  return (await visit(t, browser, `${origin}/${folder}/index.html`)).result;
}

for (const [form, loading, options] of [
  ['the inline entry point in split modules', importing(`${NAME}/inline`), SPLIT],
  ['one bundle', importing(NAME), {}],
  ['importScripts', SCRIPTS, {}],
]) {
  test(`a service worker runs ${form}, and warns of nothing`, async (t) => {
    const expected = {started: true, wrong: 0, threads: 1, binary: 'relaxed-simd', warnings: []};
    assert.deepEqual(await inServiceWorker(t, loading, options), expected);
  });
}

test('a service worker that cannot import the binary is told what to do', async (t) => {
  const {started, warnings} = await inServiceWorker(t, importing(NAME), SPLIT);
  assert.equal(started, false);
  assert.match(warnings.join(), /use tfjs-backend-kestrel\/inline/);
});

test('workers leave wasm when the page goes away, and serve again when it is back', async (t) => {
  writeFiles(project, {
    'page.html': `
      <script src="node_modules/@tensorflow/tfjs-core/dist/tf-core.min.js"></script>
      <script src="node_modules/${NAME}/dist/tf-backend-wasm.min.js"></script>`,
  });
  const {page} = await open(t, browser, `${(await serve(t, project)).origin}/page.html`);
  const started = page.waitForEvent('worker');
  await page.evaluate("tf.wasm.setThreadsCount(2), tf.setBackend('wasm')");
  const worker = await started;
  const IS_SHARED = `tf.tidy(() => {
    const {exports} = tf.backend().instance;
    exports.worker_took_part();
    const sum = tf.mean(tf.matMul(tf.ones([256, 256]), tf.ones([256, 256]))).arraySync();
    return sum === 256 && exports.worker_took_part() === 1;
  })`;
  for (let round = 0; round < 2; round++) {
    await page.waitForFunction(IS_SHARED);
    await page.evaluate("dispatchEvent(new PageTransitionEvent('pagehide'))");
    // A task of its event loop runs only once the worker has returned to it.
    assert.equal(await worker.evaluate("new Promise((r) => setTimeout(r, 0, 'idle'))"), 'idle');
    assert.equal(await page.evaluate(IS_SHARED), false);
    await page.evaluate("dispatchEvent(new PageTransitionEvent('pageshow'))");
  }
  await page.waitForFunction(IS_SHARED);
});
