import assert from 'node:assert/strict';
import {once} from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import os from 'node:os';
import path from 'node:path';
import {test} from 'node:test';
import {pathToFileURL} from 'node:url';

import {BINARY, loadPackage, multiplies, require, restart, tf} from './support.mjs';

const FILE = `kestrel-${BINARY}.wasm`;
const OURS = fs.readFileSync(require.resolve(`tfjs-backend-kestrel/dist/${FILE}`));
const OLD_DIST = path.dirname(require.resolve('@tensorflow/tfjs-backend-wasm'));
const OLD_FILES = ['', '-simd', '-threaded-simd'].map((kind) => `tfjs-backend-wasm${kind}.wasm`);

const oldMap = (locate) => Object.fromEntries(OLD_FILES.map((file) => [file, locate(file)]));

/** A folder that holds one file. */
function folderWith(t, file, bytes) {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'kestrel-'));
  t.after(() => fs.rmSync(folder, {recursive: true}));
  fs.writeFileSync(path.join(folder, file), bytes);
  return folder;
}

async function listen(t, handler) {
  const server = http.createServer(handler);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}/`;
}

/** Our binary with one more custom section, by which a test can tell that this copy was used. */
const MARKED = Buffer.concat([OURS, Buffer.from([0, 5, 4, ...Buffer.from('mark')])]);

for (const [place, configure] of Object.entries({
  'a prefix': (t, wasm) => wasm.setWasmPaths(`${folderWith(t, FILE, MARKED)}/`),
  'a file URL': (t, wasm) => wasm.setWasmPaths(`${pathToFileURL(folderWith(t, FILE, MARKED))}/`),
  'an HTTP URL': async (t, wasm) =>
    wasm.setWasmPaths(await listen(t, (request, response) => response.end(MARKED))),
  'one path': (t, wasm) => wasm.setWasmPath(`${folderWith(t, 'a.bin', MARKED)}/a.bin`),
  'a map by our names': (t, wasm) => {
    const map = {'kestrel-simd.wasm': 'absent', 'kestrel-relaxed-simd.wasm': 'absent'};
    wasm.setWasmPaths({...map, [FILE]: `${folderWith(t, 'a.bin', MARKED)}/a.bin`});
  },
  'a map by the old names': (t, wasm) => {
    const folder = folderWith(t, 'a.bin', MARKED);
    wasm.setWasmPaths(oldMap(() => `${folder}/a.bin`));
  },
  'the folder of a map by the old names': (t, wasm) => {
    const folder = folderWith(t, FILE, MARKED);
    wasm.setWasmPaths(oldMap((file) => `${folder}/${file}`));
  },
  "the platform's fetch": (t, wasm) => {
    t.mock.method(tf.env().platform, 'fetch', async (url) => ({
      ok: url === `app://assets/${FILE}`,
      arrayBuffer: async () => MARKED,
    }));
    wasm.setWasmPaths('app://assets/', true);
  },
})) {
  test(`the binary is taken from ${place}`, async (t) => {
    const {wasm, warnings} = loadPackage(t);
    const instantiate = t.mock.method(WebAssembly, 'Instance');
    await configure(t, wasm);
    assert.ok(await tf.setBackend('wasm'));
    const [module] = instantiate.mock.calls.at(-1).arguments;
    assert.equal(WebAssembly.Module.customSections(module, 'mark').length, 1);
    assert.deepEqual(warnings(), []);
  });
}

const ofAnotherRelease = Buffer.concat([OURS.subarray(0, -1), Buffer.from('?')]);

for (const [place, configure, cause] of [
  ["the old package's folder", (t, wasm) => wasm.setWasmPaths(`${OLD_DIST}/`), /ENOENT/],
  [
    'a map of old binaries',
    (t, wasm) => wasm.setWasmPaths(oldMap((file) => `${OLD_DIST}/${file}`)),
    /not a binary of/,
  ],
  [
    'the path of an old binary',
    (t, wasm) => wasm.setWasmPath(`${OLD_DIST}/${OLD_FILES[0]}`),
    /not a binary of/,
  ],
  [
    'a binary of another release',
    (t, wasm) => wasm.setWasmPaths(`${folderWith(t, FILE, ofAnotherRelease)}/`),
    /not a binary of/,
  ],
  [
    'a cut-off binary',
    (t, wasm) => wasm.setWasmPaths(`${folderWith(t, FILE, OURS.subarray(0, 999))}/`),
    /WebAssembly.compile/,
  ],
]) {
  test(`${place} gives way to the package's binary, with one warning`, async (t) => {
    const {wasm, warnings} = loadPackage(t);
    configure(t, wasm);
    assert.ok((await tf.setBackend('wasm')) && (await restart(wasm)) && multiplies());
    assert.equal(warnings().length, 1);
    assert.match(warnings()[0], /Remove that call/);
    assert.match(warnings()[0], cause);
  });
}

test('a place that never answers gives way too', async (t) => {
  const {wasm, warnings} = loadPackage(t);
  wasm.setThreadsCount(1);
  t.mock.timers.enable({apis: ['setTimeout']});
  t.mock.method(tf.env().platform, 'fetch', () => {
    setImmediate(() => t.mock.timers.tick(10_000));
    return new Promise(() => {});
  });
  wasm.setWasmPaths('app://assets/', true);
  assert.ok(await tf.setBackend('wasm'));
  assert.match(warnings().join(), /did not arrive/);
});

test('a map that lacks a binary is refused', (t) => {
  const {wasm} = loadPackage(t);
  assert.throws(
    () => wasm.setWasmPaths({[OLD_FILES[0]]: 'a'}),
    /for tfjs-backend-wasm-simd.wasm, /,
  );
  assert.throws(() => wasm.setWasmPaths({'kestrel-simd.wasm': 'a'}), /for kestrel-relaxed-simd/);
  assert.throws(() => wasm.setWasmPaths(undefined), /no entry/);
  assert.throws(() => wasm.setWasmPath(undefined), /must be a string/);
});

test('a compiled module starts where compiling is forbidden', async (t) => {
  const {wasm} = loadPackage(t);
  const file = require.resolve('tfjs-backend-kestrel/dist/kestrel-simd.wasm');
  wasm.setWasmModule(new WebAssembly.Module(fs.readFileSync(file)));
  const {Module} = WebAssembly;
  t.after(() => (WebAssembly.Module = Module));
  WebAssembly.Module = {customSections: Module.customSections};
  t.mock.method(WebAssembly, 'compile', assert.fail);
  assert.ok((await tf.setBackend('wasm')) && multiplies());
  assert.equal(wasm.getBinaryName(), 'simd');
});

test('setWasmModule refuses what is not a compiled binary of ours', (t) => {
  const {wasm} = loadPackage(t);
  const old = new WebAssembly.Module(fs.readFileSync(path.join(OLD_DIST, OLD_FILES[1])));
  assert.throws(() => wasm.setWasmModule(old), /setWasmModule: it is not a binary of/);
  for (const bad of [undefined, OURS, FILE]) {
    assert.throws(() => wasm.setWasmModule(bad), /^TypeError: setWasmModule: .*Module/);
  }
});
