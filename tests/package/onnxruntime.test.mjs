// The packed onnxruntime-kestrel under its two aliases, in Node, bundlers and workers.
import assert from 'node:assert/strict';
import path from 'node:path';
import {after, test} from 'node:test';

import * as esbuild from 'esbuild';
import {chromium} from 'playwright-core';
import * as vite from 'vite';

import {browserPath} from '../../scripts/lib/chromium.mjs';
import {npmTool} from '../../scripts/lib/files.mjs';
import {ISOLATED, launchBrowser, serve, visit} from './support/browser.mjs';
import {
  createProject,
  execute,
  onnxruntimeTarball,
  runNode,
  writeFiles,
} from './support/project.mjs';
import {MODEL_FILE, assertSessionRan} from './support/session.mjs';
import {runWebpack} from './support/webpack.mjs';

const browser = await launchBrowser();
after(() => browser.close());

const project = createProject({onnxruntime: ['onnxruntime-web', 'onnxruntime-node']});
const at = (file) => path.join(project, file);
const pageOf = (script) => `<!doctype html><script type="module" src="${script}"></script>`;
const IMPORT = "import {runSession} from './session.mjs';";
writeFiles(project, {
  ...MODEL_FILE,
  'main.mjs': `${IMPORT} runSession().then(console.log);`,
  'index.html': pageOf('./main.mjs'),
  'in-worker.mjs': "new Worker(new URL('./main.mjs', import.meta.url), {type: 'module'});",
  'in-worker.html': pageOf('./in-worker.mjs'),
  'background.mjs': `${IMPORT} globalThis.runSession = runSession;`,
});

async function assertWorks(t, url) {
  const {result, warnings} = await visit(t, browser, url);
  assertSessionRan(result);
  assert.deepEqual(warnings, []);
}

test('publint finds nothing, and the types are right under every module resolution', async () => {
  await execute(npmTool('publint'), ['run', onnxruntimeTarball(), '--strict']);
  const entries = ['--entrypoints', '.', 'wasm', 'webgpu', 'all'];
  await execute(npmTool('attw'), [onnxruntimeTarball(), '--no-definitely-typed', ...entries]);
});

test('a program that was written for onnxruntime type-checks, as ESM and as CommonJS', async () => {
  const program = `
    import * as ort from 'onnxruntime-node';
    import web, {Tensor} from 'onnxruntime-web/wasm';
    web.env.wasm.numThreads = ort.listSupportedBackends().length;
    export const run = (session: ort.InferenceSession) => session.run({x: new Tensor('int64', [1n])});
    // @ts-expect-error: shows that the package is not typed as any.
    ort.InferenceSession.create(7);`;
  writeFiles(project, {'program.mts': program, 'program.cts': program});
  const options = '--strict --noEmit --skipLibCheck --module node16 --types node'.split(' ');
  await execute(npmTool('tsc'), [...options, 'program.mts', 'program.cts'], {cwd: project});
});

for (const binary of ['simd', 'relaxed-simd']) {
  test(`Node imports and requires both aliases, and ends by itself, on ${binary}`, async () => {
    writeFiles(project, {
      'both.cjs': `
        const {Tensor} = require('onnxruntime-node');
        if (!(new Tensor([true]) instanceof require('onnxruntime-web').Tensor)) process.exit(1);
        import('./main.mjs');`,
    });
    const {result, stderr} = await runNode(project, ['both.cjs'], binary);
    assertSessionRan(result);
    assert.equal(stderr, '');
  });
}

test("Vite's dev server, on a page and in a worker", async (t) => {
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

const runVite = (outDir, rollupOptions) =>
  vite.build({root: project, logLevel: 'error', build: {outDir, rollupOptions}});

test("Vite's build, on a page that downloads one binary, and in a worker", async (t) => {
  await runVite('vite', {input: [at('index.html'), at('in-worker.html')]});
  const {origin, requests} = await serve(t, at('vite'));
  await assertWorks(t, `${origin}/index.html`);
  assert.equal(requests.filter((url) => /simd|onnxruntime-files/.test(url)).length, 1);
  await assertWorks(t, `${origin}/in-worker.html`);
});

test('webpack 5, on a page and in a worker', async (t) => {
  const {origin} = await serve(t, project);
  for (const name of ['main', 'in-worker']) {
    await runWebpack(project, `./${name}.mjs`, `webpack-${name}`);
    await assertWorks(t, `${origin}/webpack-${name}/index.html`);
  }
});

test('esbuild, for a page and for Node', async (t) => {
  const options = {entryPoints: [at('main.mjs')], bundle: true, logLevel: 'silent'};
  const {warnings} = await esbuild.build({...options, outdir: at('esbuild')});
  assert.deepEqual(warnings, []);
  writeFiles(project, {'esbuild/index.html': pageOf('main.js')});
  await assertWorks(t, `${(await serve(t, at('esbuild'))).origin}/index.html`);
  await esbuild.build({...options, outdir: at('for-node'), platform: 'node'});
  assertSessionRan((await runNode(project, ['for-node/main.js'])).result);
});

for (const [bundler, build] of Object.entries({
  Vite: (folder) =>
    runVite(folder, {input: {main: at('background.mjs')}, output: {entryFileNames: 'main.js'}}),
  webpack: (folder) => runWebpack(project, './background.mjs', folder),
  esbuild: (folder) =>
    esbuild.build({entryPoints: {main: at('background.mjs')}, bundle: true, outdir: at(folder)}),
})) {
  test(`an extension's service worker, from ${bundler}`, async (t) => {
    const folder = `extension-${bundler}`;
    await build(folder);
    const manifest = {
      manifest_version: 3,
      name: 'session',
      version: '1',
      background: {service_worker: 'main.js', ...(bundler === 'Vite' && {type: 'module'})},
      content_security_policy: {extension_pages: "script-src 'self' 'wasm-unsafe-eval'"},
    };
    writeFiles(at(folder), {'manifest.json': JSON.stringify(manifest)});
    const context = await chromium.launchPersistentContext('', {
      executablePath: browserPath(),
      args: [`--disable-extensions-except=${at(folder)}`, `--load-extension=${at(folder)}`],
    });
    t.after(() => context.close());
    const worker = context.serviceWorkers()[0] ?? (await context.waitForEvent('serviceworker'));
    assertSessionRan(JSON.parse(await worker.evaluate('runSession()')), false);
  });
}
