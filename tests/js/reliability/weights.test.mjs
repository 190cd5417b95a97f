// Weights are held once, in their packed form, and nothing shows it.
import assert from 'node:assert/strict';
import {test} from 'node:test';

import {start, tf} from './support.mjs';

const valuesOf = (count) => Float32Array.from({length: count}, (_, i) => ((i * 7) % 23) - 11);
const upload = (shape) => tf.tensor(valuesOf(tf.util.sizeFromShape(shape)), shape);
const heap = () => tf.memory().numBytesInHeap;

const LAYERS = {
  'a matrix': [[5, 300], [300, 488], (x, w) => tf.matMul(x, w)],
  'a transposed matrix': [[5, 300], [488, 300], (x, w) => tf.matMul(x, w, false, true)],
  'a filter': [[1, 5, 5, 70], [3, 3, 70, 200], (x, w) => tf.conv2d(x, w, 2, 'same')],
  'a filter for Winograd': [
    [1, 24, 24, 200],
    [3, 3, 200, 200],
    (x, w) => tf.conv2d(x, w, 1, 'same'),
  ],
};

for (const [name, [input, shape, layer]] of Object.entries(LAYERS)) {
  test(`${name} is held once, compiled too, and reads as it was given`, async (t) => {
    const {compile} = await start(t);
    const [x, w] = [upload(input), upload(shape)];
    const before = heap();
    const compiled = compile((t) => layer(t, w));
    const results = [0, 1, 2, 3].map(() => tf.tidy(() => compiled(x).dataSync()));
    assert.ok(heap() - before < w.size, `${heap() - before} more bytes`);
    assert.deepEqual(w.dataSync(), valuesOf(w.size));
    results.push(compiled(x).dataSync());
    for (const result of results) assert.deepEqual(result, layer(x, w).dataSync());
  });
}

test('one plan may read weights packed in two ways, and plain', async (t) => {
  await start(t);
  const use = (w) => {
    const y = tf.matMul(tf.matMul(upload([3, 128]), w), w, false, true);
    return tf.add(y, tf.sum(w, 1)).dataSync();
  };
  const [fresh, read] = [upload([128, 96]), upload([128, 96])];
  read.dataSync();
  assert.deepEqual([use(fresh), use(fresh)], [use(read), use(read)]);
});

for (const threads of [1, 2]) {
  test(`weights can be read during an awaited read that uses them, on ${threads} threads`, async (t) => {
    await start(t, {threads});
    const [x, w] = [upload([900, 600]), upload([600, 512])];
    const awaited = tf.matMul(x, w).data();
    await new Promise((resolve) => setTimeout(resolve, 1));
    assert.deepEqual(w.dataSync(), valuesOf(w.size));
    assert.deepEqual(await awaited, tf.matMul(x, upload([600, 512])).dataSync());
  });
}
