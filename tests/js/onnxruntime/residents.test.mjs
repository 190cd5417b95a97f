// Outputs that stay in the heap.
import assert from 'node:assert/strict';
import {test} from 'node:test';

import {Random} from '../kernels/support.mjs';
import {
  HEADS,
  OnnxGraph,
  WIDTH,
  bridgeOf,
  bytesInUse,
  decode,
  decoder,
  emptyCache,
  floats,
  open,
  ort,
  products,
} from './support.mjs';

const tokens = (count, valueAt = Math.sin) => floats([1, count, HEADS * WIDTH], valueAt);

for (const kind of ['loose', 'GroupQueryAttention']) {
  test(`a cache that is forked, read, overwritten and dropped acts like a copy: ${kind}`, async () => {
    const plain = await open(decoder(kind));
    for (let seed = 0; seed < 6; seed++) {
      const random = new Random(seed);
      let session = await open(decoder(kind));
      // Each cache has a twin in plain arrays, which goes through `plain`.
      const caches = [{ours: emptyCache(), twin: emptyCache()}];
      const copyOf = ({data, dims}) => new ort.Tensor(data.slice(), dims);
      const assertSame = ({ours, twin}, field = 'data') =>
        ours.forEach((x, i) => {
          assert.deepEqual([x.dims, x.size], [twin[i].dims, twin[i].size], `seed ${seed}`);
          assert.deepEqual(x[field].slice(), twin[i].data, `seed ${seed}`);
        });
      const extend = async ({ours, twin}) => {
        const isFirst = twin[0].size === 0;
        const x = tokens(isFirst ? random.int(1, 300 * (1 + (seed % 3) * 3)) : 1, () =>
          random.next(),
        );
        const [[y, next], [expected, nextTwin]] = await Promise.all([
          decode(session, x, ours),
          decode(plain, x, twin),
        ]);
        assert.deepEqual(y.data, expected.data, `seed ${seed}`);
        caches.push({ours: next, twin: nextTwin.map(copyOf)});
      };
      const overwrite = ({ours, twin}) => {
        const [i, at, value] = [random.int(0, 1), random.int(0, twin[0].size), random.next()];
        ours[i][random.flip() ? 'data' : 'cpuData'][at] = twin[i].data[at] = value;
      };
      const any = () => caches[random.int(0, caches.length - 1)];
      const actions = [
        ...Array(6).fill(() => extend(caches.at(-1))),
        () => extend(any()),
        () => Promise.all(Array(2).fill(any()).map(extend)),
        () => assertSame(any(), random.flip() ? 'data' : 'cpuData'),
        () => overwrite(any()),
        () => overwrite(caches.at(-1)),
        // While a run that took it is waiting.
        () => Promise.all([extend(caches.at(-1)), overwrite(caches.at(-1))]),
        // A load moves it out meanwhile.
        () =>
          Promise.all([extend(caches.at(-1)), open(decoder(kind)).then((one) => one.release())]),
        () => {
          const dropped = caches.splice(random.int(1, caches.length), 1);
          if (random.flip()) dropped[0]?.ours.forEach((x) => x.dispose());
        },
        async () => {
          if (random.int(0, 4) > 0) return;
          await session.release();
          session = await open(decoder(kind));
        },
      ];
      for (let step = 0; step < 80; step++) await actions[random.int(0, actions.length - 1)]();
      caches.forEach((cache) => assertSame(cache));
      await session.release();
    }
  });

  test(`the cache of a run is not copied for the next, and memory stays flat: ${kind}`, async (t) => {
    const session = await open(decoder(kind));
    const uploads = t.mock.method(bridgeOf(session), 'upload');
    const reads = t.mock.method(bridgeOf(session), 'view');
    const peaks = [];
    for (let generation = 0; generation < 16; generation++) {
      let [, cache] = await decode(session, tokens(500), emptyCache());
      [uploads, reads].forEach(({mock}) => mock.resetCalls());
      for (let token = 0; token < 20; token++) {
        // As Transformers.js asks.
        assert.ok(cache.every(({cpuData}) => cpuData instanceof Float32Array));
        const [y, next] = await decode(session, tokens(1), cache);
        assert.equal(y.data.length, HEADS * WIDTH);
        cache = next;
      }
      // The prompt's result, and the cache of the generation before, have moved out unread.
      const unread = generation > 0 ? 3 : 1;
      assert.deepEqual([uploads.mock.callCount(), reads.mock.callCount()], [20, 20 + unread]);
      bridgeOf(session).exports.kestrel_drop_caches();
      peaks.push(bytesInUse(session));
    }
    assert.ok(peaks[15] - peaks[2] < 2 ** 19, `${peaks}`);
    await session.release();
  });
}

test('a longer output that does not begin with its input takes nothing from it', async () => {
  const g = new OnnxGraph();
  const x = g.input(['rows', 'columns'], 'float32', 'x');
  const longer = (axis) => g.op('Concat', [x, g.op('Neg', [x])], {axis});
  g.output(longer(0), 'below')
    .output(longer(1), 'beside')
    .output(g.op('Neg', [longer(0)]), 'other');
  const session = await open(g);
  // The last differs, and the others grow along changing axes.
  const names = ['below', 'below', 'beside', 'beside', 'below', 'other'];
  const [kept, copied] = [[floats([16, 16])], [floats([16, 16])]];
  for (const name of names) {
    kept.push((await session.run({x: kept.at(-1)}, [name]))[name]);
    copied.push({...(await session.run({x: copied.at(-1)}, [name]))[name]});
  }
  kept.forEach(({data}, i) => assert.deepEqual(data, copied[i].data));
});

test('outputs that nobody reads leave the heap, and keep their values', async () => {
  const session = await open(products(256, 1));
  const before = bytesInUse(session);
  const outputs = [];
  for (let i = 0; i < 100; i++)
    outputs.push((await session.run({x: floats([256, 256], () => i)})).y);
  assert.ok(bytesInUse(session) - before < 6 * 2 ** 20);
  outputs.forEach(({data}, i) => assert.ok(data.every((value) => value === i)));
});

test('small outputs that many runs pass over leave the heap too, unless they are used', async (t) => {
  const session = await open(products(128, 1));
  const run = async (x) => (await session.run({x})).y;
  const used = await run(floats([8, 128], () => 7));
  const uploads = t.mock.method(bridgeOf(session), 'upload');
  const outputs = [];
  let before;
  for (let i = 0; i < 200; i++) {
    if (i === 40) before = bytesInUse(session);
    outputs.push(await run(i % 10 === 0 ? used : floats([8, 128], () => i)));
  }
  assert.ok(bytesInUse(session) - before < 8 * 128 * 4);
  assert.equal(uploads.mock.callCount(), 180);
  outputs.forEach(({data}, i) => assert.ok(data.every((value) => value === (i % 10 ? i : 7))));
});

test('outputs make room for a model that is loaded, and keep their values', async () => {
  const session = await open(products(256, 1));
  const {y} = await session.run({x: floats([2048, 256], () => 3)});
  const before = bytesInUse(session);
  await open(products(16, 1));
  assert.ok(before - bytesInUse(session) > 2 ** 20);
  assert.ok(y.data.every((value) => value === 3));
});

test('an output in the heap takes new dims and data, and can be disposed of', async () => {
  const [wide, narrow] = [await open(products(128, 1)), await open(products(64, 1))];
  const output = async () => (await wide.run({x: floats([2, 128])})).y;
  const [reshaped, replaced, disposed] = [await output(), await output(), await output()];
  reshaped.dims = [4, 64];
  assert.deepEqual((await narrow.run({x: reshaped})).y.data, floats([256]).data);
  reshaped.dims = [5, 64];
  await assert.rejects(narrow.run({x: reshaped}), /'x' cannot be used/);
  assert.deepEqual(reshaped.reshape([256]).data, floats([256]).data);
  replaced.cpuData = new Float32Array(256);
  assert.deepEqual((await wide.run({x: replaced})).y.data, new Float32Array(256));
  disposed.dispose();
  assert.throws(() => disposed.data, /is disposed/);
  await assert.rejects(wide.run({x: disposed}), /is disposed/);
});
