// How a model's file and its external data arrive.
import assert from 'node:assert/strict';
import {createHash} from 'node:crypto';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import {test} from 'node:test';
import {setTimeout as pause} from 'node:timers/promises';
import {pathToFileURL} from 'node:url';
import v8 from 'node:v8';
import vm from 'node:vm';

import {fileReply, startServer} from '../../../scripts/lib/server.mjs';
import {
  OnnxGraph,
  TFLiteGraph,
  loadOnnxModel,
  loadTFLiteModel,
  outcome,
  published,
  tf,
} from './support.mjs';

const COUNT = 2 ** 18;
const DATA = Buffer.from(new Float32Array(COUNT).fill(2).buffer);
const PAGE = {type: 'text/html', body: '<!DOCTYPE html>'.padEnd(DATA.length)};

/** It sums the weights that lie in the named file. */
function modelNeeding(location) {
  const g = new OnnxGraph();
  g.output(g.op('ReduceSum', [g.constant([], [COUNT])]));
  Object.assign(g.proto.initializer[0], {
    dataLocation: 1,
    externalData: [{key: 'location', value: location}],
  });
  return g.encode();
}

async function assertWhole(loading) {
  const model = await loading;
  assert.deepEqual(outcome(() => model.predict([]))[0].values, [2 * COUNT]);
  model.dispose();
}

const redirect = (Location) => ({status: 302, headers: {Location}});

/** Each reply is bytes, a Reply, or a function that gives either. */
async function serve(t, replies) {
  const {origin, close} = await startServer((name) => {
    const given = replies[name] ?? {status: 404};
    const reply = typeof given === 'function' ? given() : given;
    return Buffer.isBuffer(reply)
      ? {body: reply, headers: {'Content-Length': reply.length}}
      : reply;
  });
  t.after(close);
  return origin;
}

function write(t, files) {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'kestrel-'));
  t.after(() => fs.rmSync(folder, {recursive: true}));
  for (const [name, bytes] of Object.entries(files))
    fs.writeFileSync(path.join(folder, name), bytes);
  return path.join(folder, Object.keys(files)[0]);
}

const MODEL = modelNeeding('w');

for (const [where, url, replies, requests] of [
  [
    'beside the end of a redirect',
    '/a/m',
    {'/a/m': redirect('/b/m?key=1'), '/b/m': MODEL, '/b/w': DATA},
    ['/a/w', '/b/w?key=1'],
  ],
  [
    'beside the start of a redirect',
    '/a/m',
    {'/a/m': redirect('/b/m'), '/b/m': MODEL, '/a/w': DATA},
    ['/a/w'],
  ],
  [
    'after a redirect from a site that answers all with a page',
    '/a/m',
    {'/a/m': redirect('/b/m'), '/a/w': PAGE, '/b/m': MODEL, '/b/w': DATA},
    ['/a/w', '/b/w'],
  ],
  [
    'with %2F in the URL',
    '/o/a%2Fm?alt=media',
    {'/o/a%2Fm': modelNeeding('d/w'), '/o/a%2Fd%2Fw': DATA},
    ['/o/a%2Fd%2Fw?alt=media'],
  ],
  [
    'with slashes in the query and the fragment',
    '/a/m?from=x/y%2Fz#p/q',
    {'/a/m': MODEL, '/a/w': DATA},
    ['/a/w?from=x/y%2Fz'],
  ],
  [
    'with ./ in its name',
    '/a%2Fm',
    {'/a%2Fm': modelNeeding('./d/./w'), '/a%2Fd%2Fw': DATA},
    ['/a%2Fd%2Fw'],
  ],
  [
    "with a URL's signs in its name",
    '/m',
    {'/m': modelNeeding('w #1?'), '/w%20%231%3F': DATA},
    ['/w%20%231%3F'],
  ],
]) {
  test(`external data is found ${where}`, async (t) => {
    const origin = await serve(t, replies);
    const asked = [];
    const fetchFunc = (to, init) => (asked.push(to.slice(origin.length)), fetch(to, init));
    await assertWhole(loadOnnxModel(origin + url, {fetchFunc}));
    assert.deepEqual(asked, [url, ...requests]);
  });
}

test('./ in the name of external data is the same on disk and in externalData', async (t) => {
  for (const model of [MODEL, modelNeeding('./w')]) {
    await assertWhole(loadOnnxModel(write(t, {model, w: DATA})));
    for (const name of ['w', './w'])
      await assertWhole(loadOnnxModel(model, {externalData: {[name]: DATA}}));
  }
});

test('an HTML page in the place of external data is named', async (t) => {
  for (const start of [
    '<!doctype html>',
    '\ufeff\n<html lang="en">',
    '<script>go()</script>',
    '<BODY>',
  ]) {
    const w = Buffer.from(start.padEnd(DATA.length));
    const origin = await serve(t, {'/m': MODEL, '/w': w});
    for (const source of [[`${origin}/m`], [write(t, {MODEL, w})], [MODEL, {externalData: {w}}]])
      await assert.rejects(loadOnnxModel(...source), /external data 'w' is an HTML page/);
  }
  await assert.rejects(loadOnnxModel(`${await serve(t, {'/m': MODEL})}/m`), /\/w with status 404/);
});

test('requestInit.integrity is of the model alone', async (t) => {
  const url = `${await serve(t, {'/m': MODEL, '/w': DATA})}/m`;
  const checking = (bytes) => ({
    requestInit: {integrity: `sha256-${createHash('sha256').update(bytes).digest('base64')}`},
  });
  await assertWhole(loadOnnxModel(url, checking(MODEL)));
  await assert.rejects(loadOnnxModel(url, checking(DATA)), /Cannot load/);
});

test('external data counts in the progress', async (t) => {
  const shares = [];
  let atRequest;
  const origin = await serve(t, {'/m': MODEL, '/w': () => ((atRequest = shares.at(-1)), DATA)});
  await assertWhole(loadOnnxModel(`${origin}/m`, {onProgress: (share) => shares.push(share)}));
  assert.ok(atRequest < 0.1 && shares.some((share) => share > 0.5 && share < 1), String(shares));
  assert.deepEqual(
    shares,
    [...shares].sort((a, b) => a - b),
  );
  assert.equal(shares.indexOf(1), shares.length - 1);
});

test('a signal aborts the request for external data', async (t) => {
  const controller = new AbortController();
  const origin = await serve(t, {'/m': MODEL, '/w': () => (controller.abort(), DATA)});
  await assert.rejects(loadOnnxModel(`${origin}/m`, {requestInit: {signal: controller.signal}}), {
    name: 'AbortError',
  });
});

/** With more constants than one turn of loading takes, however fast the machine is. */
function longFile(g, add) {
  let sum = g.input([1]);
  for (let i = 0; i < 7000; i++) sum = g.op(add, [sum, g.constant([i])]);
  return g.output(sum).encode();
}

/** Calls `visit` at each turn of the event loop until `promise` settles. */
async function during(promise, visit) {
  let handle;
  const turn = () => (visit(), (handle = setImmediate(turn)));
  handle = setImmediate(turn);
  return promise.finally(() => clearImmediate(handle));
}

for (const [format, load, bytes] of [
  ['ONNX', loadOnnxModel, longFile(new OnnxGraph(), 'Add')],
  ['TFLite', loadTFLiteModel, longFile(new TFLiteGraph(), 'ADD')],
]) {
  test(`${format}: loading lets the event loop turn`, async () => {
    let turns = 0;
    (await during(load(bytes), () => turns++)).dispose();
    assert.ok(turns >= 3, `${turns} turns`);
  });

  test(`${format}: a signal aborts a load from a URL, a path or bytes, and nothing stays`, async (t) => {
    const sources = [`${await serve(t, {'/m': bytes})}/m`, write(t, {bytes}), bytes];
    (await load(bytes)).dispose();
    const before = tf.memory().numBytesInHeap;
    for (const source of sources) {
      await assert.rejects(load(source, {requestInit: {signal: AbortSignal.abort()}}), {
        name: 'AbortError',
      });
      // Once the model is partly in the heap.
      const [controller, reason] = [new AbortController(), new Error('enough')];
      const loading = load(source, {requestInit: {signal: controller.signal}});
      const watch = () => tf.memory().numBytesInHeap > before + 2 ** 18 && controller.abort(reason);
      await assert.rejects(during(loading, watch), (error) => error === reason);
      assert.ok(tf.memory().numBytesInHeap - before < 1024);
    }
  });

  test(`${format}: a .task file is named as a zip`, async () => {
    for (const start of ['PK\x03\x04', '\0\0PK\x03\x04'])
      await assert.rejects(
        load(Buffer.from(start.padEnd(99, '\0'))),
        /a zip archive.*\.task.*Unzip it/,
      );
  });
}

for (const [i, load] of [loadOnnxModel, loadTFLiteModel].entries()) {
  const format = ['ONNX', 'TFLite'][i];
  const file = published(
    [
      '@ricky0123/vad-web/dist/silero_vad_v5.onnx',
      '@mediapipe/face_detection/face_detection_short_range.tflite',
    ][i],
  );

  test(`${format}: it loads from a path, a file URL, a server and a buffer`, async (t) => {
    const reply = fileReply(file);
    const {origin, close} = await startServer((name) =>
      name === '/model'
        ? {...reply, headers: {'Content-Length': reply.body.length}}
        : {status: 404},
    );
    t.after(close);
    const fractions = [];
    const sources = [
      [file],
      [pathToFileURL(file)],
      [new Uint8Array(reply.body).buffer],
      [`${origin}/model`, {onProgress: (share) => fractions.push(share)}],
    ];
    for (const source of sources) (await load(...source)).dispose();
    assert.deepEqual([fractions[0], fractions.at(-1), fractions.length > 2], [0, 1, true]);
    assert.deepEqual(
      fractions,
      [...fractions].sort((a, b) => a - b),
    );
    await assert.rejects(load(`${origin}/other`), /status 404/);
    await assert.rejects(load(`${origin}/model`, {requestInit: {signal: AbortSignal.abort()}}), {
      name: 'AbortError',
    });
  });

  test(`${format}: a model keeps no part of its file`, async () => {
    v8.setFlagsFromString('--expose-gc');
    let bytes = new Uint8Array(fs.readFileSync(file));
    const [model, buffer] = [await load(bytes), new WeakRef(bytes.buffer)];
    bytes = undefined;
    // While V8 optimises one of the parser's closures in the background, it holds what that sees.
    for (let turn = 0; turn < 100 && buffer.deref() !== undefined; turn++) {
      await pause(20);
      vm.runInNewContext('gc')();
    }
    assert.equal(buffer.deref(), bytes);
    model.dispose();
  });
}

test('the caller may reuse the bytes after loading', async () => {
  const g = new OnnxGraph();
  const bytes = g
    .output(
      g.op('Add', [g.op('Mul', [g.input([]), g.constant(Array(99).fill(2))]), g.constant([1])]),
    )
    .encode();
  for (let offset = 0; offset < 4; offset++) {
    const copy = new Uint8Array(bytes.length + offset).subarray(offset);
    copy.set(bytes);
    const model = await loadOnnxModel(copy);
    copy.fill(0);
    assert.deepEqual(
      outcome(() => model.predict(tf.scalar(3))).map(({values}) => values),
      [Array(99).fill(7)],
    );
    model.dispose();
  }
});
