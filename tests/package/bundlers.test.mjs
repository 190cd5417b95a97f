import assert from 'node:assert/strict';
import path from 'node:path';
import {after, test} from 'node:test';

import * as esbuild from 'esbuild';
import * as vite from 'vite';

import {ISOLATED, launchBrowser, serve, visit} from './support/browser.mjs';
import {OLD_NAME, assertConvolved, createProject, writeFiles} from './support/project.mjs';
import {runWebpack} from './support/webpack.mjs';

const browser = await launchBrowser();
after(() => browser.close());

const project = createProject();
const out = (folder) => path.join(project, folder);
const pageOf = (script) => `<!doctype html><script type="module" src="${script}"></script>`;
writeFiles(project, {
  'index.html': pageOf('./app.mjs'),
  'in-worker.html': pageOf('./in-worker.mjs'),
  'in-worker.mjs': "new Worker(new URL('./app.mjs', import.meta.url), {type: 'module'});",
});

async function assertWorks(t, url) {
  const {result, warnings} = await visit(t, browser, url);
  assertConvolved(result);
  assert.deepEqual(
    warnings.filter((text) => text.includes('kestrel')),
    [],
  );
}

test("Vite's dev server", async (t) => {
  const server = await vite.createServer({
    root: project,
    logLevel: 'error',
    server: {host: '127.0.0.1', port: 0, headers: ISOLATED},
  });
  t.after(() => server.close());
  await server.listen();
  await assertWorks(t, server.resolvedUrls.local[0]);
  await assertWorks(t, `${server.resolvedUrls.local[0]}in-worker.html`);
});

test("Vite's build, on a page and in a worker", async (t) => {
  const input = [out('index.html'), out('in-worker.html')];
  await vite.build({
    root: project,
    logLevel: 'error',
    build: {outDir: 'vite', rollupOptions: {input}},
  });
  const {origin, requests} = await serve(t, out('vite'));
  await assertWorks(t, `${origin}/index.html`);
  assert.equal(requests.filter((url) => /kestrel-.*simd/.test(url)).length, 1);
  await assertWorks(t, `${origin}/in-worker.html`);
});

test('webpack 5', async (t) => {
  await runWebpack(project, './app.mjs', 'webpack');
  await assertWorks(t, `${(await serve(t, project)).origin}/webpack/index.html`);
});

test('webpack 5, with the imports of binaries that the old package asked for', async (t) => {
  const aliased = createProject({name: OLD_NAME});
  const files = ['', '-simd', '-threaded-simd'].map((kind) => `tfjs-backend-wasm${kind}.wasm`);
  writeFiles(aliased, {
    'old-way.js': `
      import * as tf from '@tensorflow/tfjs-core';
      import * as wasm from '${OLD_NAME}';
      import {convolve, report} from './convolve.mjs';
      ${files.map((file, i) => `import url${i} from '${OLD_NAME}/dist/${file}';`).join('\n')}
      wasm.setWasmPaths({${files.map((file, i) => `'${file}': url${i}`)}});
      convolve(tf, wasm).then(report);`,
  });
  const rules = [{test: /\.wasm$/, type: 'asset/resource'}];
  await runWebpack(aliased, './old-way.js', 'webpack', {module: {rules}});
  await assertWorks(t, `${(await serve(t, aliased)).origin}/webpack/index.html`);
});

for (const [name, entry, options] of [
  ['one script', 'app.mjs', {minify: true}],
  ['CommonJS source', 'app.cjs', {}],
  ['split modules', 'app.mjs', {format: 'esm', splitting: true}],
]) {
  test(`esbuild, with ${name}`, async (t) => {
    const outdir = out(`esbuild ${name}`);
    const {warnings} = await esbuild.build({
      entryPoints: [out(entry)],
      bundle: true,
      outdir,
      ...options,
    });
    assert.deepEqual(warnings, []);
    writeFiles(outdir, {'index.html': pageOf('app.js')});
    await assertWorks(t, `${(await serve(t, outdir)).origin}/index.html`);
  });
}
