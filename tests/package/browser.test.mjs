import assert from 'node:assert/strict';
import {after, describe, test} from 'node:test';

import {ISOLATED, launchBrowser, serve, until, visit} from './support/browser.mjs';
import {OLD_NAME, assertConvolved, createProject, writeFiles} from './support/project.mjs';

const browser = await launchBrowser();
after(() => browser.close());

const DIST = '/node_modules/tfjs-backend-kestrel/dist';
const OLD_DIST = `/node_modules/${OLD_NAME}/dist`;
const CORE = '/node_modules/@tensorflow/tfjs-core/dist/tf-core.min.js';
const CORE_MODULE = '/node_modules/@tensorflow/tfjs-core/dist/tf-core.fesm.min.js';
const SCRIPT = `${DIST}/tf-backend-wasm.min.js`;
const BINARY = `${DIST}/kestrel-relaxed-simd.wasm`;
const CDN = {'Access-Control-Allow-Origin': '*', 'Cross-Origin-Resource-Policy': 'cross-origin'};
const STRICT = "default-src 'self'; script-src 'self' 'wasm-unsafe-eval'";

const project = createProject();

const tags = (...scripts) =>
  scripts.map((src) => `<script src="${src}"></script>`).join('') +
  '<script type="module" src="/global-app.mjs"></script>';

/** Serves `html` from a folder of its own, and returns what it reported and our warnings. */
async function run(t, html, {query = '', prepare, ...options} = {}) {
  writeFiles(project, {'pages/deep/index.html': `<!doctype html>${html}`});
  const server = await serve(t, project, options);
  const visited = await visit(
    t,
    browser,
    `${server.origin}/pages/deep/index.html${query}`,
    prepare,
  );
  const ours = visited.warnings.filter((text) => text.startsWith('tfjs-backend-kestrel'));
  return {...server, ...visited, ours};
}

for (const [where, originOf] of Object.entries({
  'in another folder': async () => '',
  'on another origin': async (t) => (await serve(t, project, {headers: CDN})).origin,
})) {
  describe(`with the package ${where}`, () => {
    for (const file of ['tf-backend-wasm.js', 'tf-backend-wasm.min.js']) {
      test(`a script tag for ${file} runs on two threads`, async (t) => {
        const {result, warnings, page} = await run(
          t,
          tags(CORE, `${await originOf(t)}${DIST}/${file}`),
        );
        assertConvolved(result);
        assert.deepEqual(warnings, []);
        assert.equal(page.workers().length, 1);
      });
    }

    test('a plain ES module runs on two threads', async (t) => {
      const imports = {
        '@tensorflow/tfjs-core': CORE_MODULE,
        'tfjs-backend-kestrel': `${await originOf(t)}${DIST}/index.mjs`,
      };
      const {result, warnings} = await run(
        t,
        `<script type="importmap">${JSON.stringify({imports})}</script>
         <script type="module" src="/app.mjs"></script>`,
      );
      assertConvolved(result);
      assert.deepEqual(warnings, []);
    });

    test('a Web Worker that calls importScripts runs on two threads', async (t) => {
      writeFiles(project, {
        'workers/classic.js': `
          importScripts('${CORE}', '${await originOf(t)}${SCRIPT}');
          import('/global-app.mjs');`,
      });
      assertConvolved((await run(t, "<script>new Worker('/workers/classic.js')</script>")).result);
    });
  });
}

test('a script tag downloads the shim and one binary, and nothing else', async (t) => {
  const {requests} = await run(t, tags(CORE, SCRIPT));
  assert.deepEqual(
    requests.filter((url) => url.startsWith(DIST)),
    [SCRIPT, BINARY],
  );
});

test('the flag for relaxed SIMD selects the other binary', async (t) => {
  const query = '?tfjsflags=WASM_HAS_RELAXED_SIMD_SUPPORT:false';
  assertConvolved((await run(t, tags(CORE, SCRIPT), {query})).result, {binary: 'simd'});
});

test('the default thread count follows the number of cores', async (t) => {
  for (const [cores, threads] of [
    [1, 1],
    [2, 2],
    [8, 4],
    [64, 8],
  ]) {
    const prepare = (page) =>
      page.addInitScript(
        (value) => Object.defineProperty(navigator, 'hardwareConcurrency', {value}),
        cores,
      );
    const {result} = await run(t, tags(CORE, SCRIPT), {query: '?threads=-1', prepare});
    assertConvolved(result, {threads});
  }
});

test('removeBackend ends the workers', async (t) => {
  const visited = await run(t, tags(CORE, SCRIPT), {query: '?threads=3'});
  assert.equal(visited.page.workers().length, 2);
  await visited.page.evaluate("tf.removeBackend('wasm')");
  await until(visited, () => visited.page.workers().length === 0);
});

describe('on a page that is not isolated', () => {
  test('one warning names the headers if threads were asked for', async (t) => {
    const {result, warnings} = await run(t, tags(CORE, SCRIPT), {headers: {}});
    assertConvolved(result, {threads: 1});
    assert.equal(warnings.length, 1);
    assert.match(warnings[0], /Opener-Policy: same-origin.*Embedder-Policy: require-corp/);
  });

  test('nothing is said otherwise', async (t) => {
    const {result, warnings} = await run(t, tags(CORE, SCRIPT), {
      headers: {},
      query: '?threads=-1',
    });
    assertConvolved(result, {threads: 1});
    assert.deepEqual(warnings, []);
  });
});

describe('under a strict Content Security Policy', () => {
  const policy = (text) => ({headers: {...ISOLATED, 'Content-Security-Policy': text}});

  test("workers start from a file of the page's origin", async (t) => {
    const {result, ours} = await run(t, tags(CORE, SCRIPT), policy(STRICT));
    assertConvolved(result);
    assert.deepEqual(ours, []);
  });

  test('one thread runs if every worker is refused', async (t) => {
    const {result, ours} = await run(t, tags(CORE, SCRIPT), policy(`${STRICT}; worker-src 'none'`));
    assertConvolved(result, {threads: 1});
    assert.match(ours.join(), /1 of 2 threads/);
  });

  test('a bundle runs on one thread', async (t) => {
    const {build} = await import('esbuild');
    await build({
      absWorkingDir: project,
      entryPoints: ['app.mjs'],
      bundle: true,
      outfile: 'bundle.js',
    });
    const {result, ours} = await run(t, '<script src="/bundle.js"></script>', policy(STRICT));
    assertConvolved(result, {threads: 1});
    assert.match(ours.join(), /1 of 2 threads.*worker-src blob:/);
  });

  test('start-up fails with the cause if WebAssembly itself is refused', async (t) => {
    const {result, warnings} = await run(t, tags(CORE, SCRIPT), policy("default-src 'self'"));
    assert.deepEqual(result, {started: false});
    assert.match(warnings.join(), /Content Security/i);
  });
});

describe('when the server misbehaves', () => {
  const onBinaries = (reply) => ({intercept: (url) => (url.endsWith('.wasm') ? reply : undefined)});

  for (const [name, reply, cause] of [
    ['no binary', {status: 404}, 'HTTP status 404'],
    [
      'an HTML page',
      {status: 200, type: 'text/html', body: '<!doctype html>'},
      'it is an HTML page',
    ],
  ]) {
    test(`${name} fails the start, with each URL and the cause`, async (t) => {
      const options = {...onBinaries(reply), query: '?paths=/assets/'};
      const {result, warnings, origin} = await run(t, tags(CORE, SCRIPT), options);
      assert.deepEqual(result, {started: false});
      for (const url of ['/assets/kestrel-relaxed-simd.wasm', origin + BINARY]) {
        assert.ok(warnings.join().includes(`${url}: ${cause}`), warnings.join('\n'));
      }
    });
  }

  test('the wrong MIME type does no harm', async (t) => {
    const {result, warnings} = await run(t, tags(CORE, SCRIPT), onBinaries({type: 'text/plain'}));
    assertConvolved(result);
    assert.deepEqual(warnings, []);
  });
});

test("a place with only the old binaries gets the package's own, and one warning", async (t) => {
  const {result, warnings} = await run(t, tags(CORE, SCRIPT), {query: `?paths=${OLD_DIST}/`});
  assertConvolved(result);
  assert.equal(warnings.length, 1);
  assert.match(warnings[0], /setWasmPaths .* Remove that call/);
});

for (const order of ['before', 'after']) {
  test(`the old package's script, loaded ${order} ours, gives way`, async (t) => {
    const scripts = [`${OLD_DIST}/tf-backend-wasm.min.js`, SCRIPT];
    const html = tags(CORE, ...(order === 'before' ? scripts : scripts.reverse()));
    const {result, ours} = await run(t, html);
    assertConvolved(result);
    assert.equal(ours.length, 1);
  });
}

test('register serves a library that carries its own tfjs-core and old backend', async (t) => {
  const imports = {'@tensorflow/tfjs-core': CORE_MODULE};
  const {result} = await run(
    t,
    `<script type="importmap">${JSON.stringify({imports})}</script>
     <script type="module">
       import {tf} from '/node_modules/@vladmandic/face-api/dist/face-api.esm.js';
       import * as wasm from '${DIST}/index.mjs';
       import {convolve, report} from '/convolve.mjs';
       wasm.register(tf);
       report(await convolve(tf, wasm));
     </script>`,
  );
  assertConvolved(result);
});
