// The paths that awkward data and shapes take, against the cpu backend.
import assert from 'node:assert/strict';
import {test} from 'node:test';

import {Random, assertAlike, outcome, tf} from './support.mjs';

test('an array uploads from any offset', () => {
  for (const [List, dtype] of [
    [Float32Array, 'float32'],
    [Int32Array, 'int32'],
    [Uint8Array, 'bool'],
  ]) {
    const all = List.from({length: 40_010}, (_, i) => i % 251);
    for (const offset of [0, 1, 2, 3]) {
      const values = all.subarray(offset, 40_001 + 2 * offset);
      const expected = dtype === 'bool' ? values.map((value) => (value ? 1 : 0)) : values;
      assert.deepEqual(tf.tensor(values, [values.length], dtype).dataSync(), expected);
    }
  }
});

test('addN adds from left to right, whether its terms are few, many or pending', () => {
  const random = new Random(1);
  for (const count of [1, 2, 8, 11, 2049, 2050]) {
    for (const isPending of [false, true]) {
      const rows = random.list(count, () =>
        Float32Array.from(random.list(19, () => random.next())),
      );
      const expected = rows.reduce((sum, row) => sum.map((value, i) => value + row[i]));
      const terms = () => rows.map((row) => (isPending ? tf.abs(row) : tf.tensor(row)));
      assert.deepEqual(
        tf.tidy(() => tf.addN(terms()).dataSync()),
        expected,
      );
    }
  }
});

const CALLS = {
  'transposes of tiny planes': (r, x) => {
    const shape = [r.int(2, 900), ...r.list(r.int(2, 5), () => r.int(1, 4))];
    const order = shape.map((_, axis) => (axis === 0 ? 0 : shape.length - axis));
    return tf.transpose(x(shape), order);
  },
  'scans of short axes': (r, x) =>
    tf.cumsum(x([r.int(1, 700), r.int(2, 4), r.int(1, 6)]), 1, r.flip(), r.flip()),
  'windows down narrow images': (r, x) => {
    const image = x([2, r.int(9, 60), r.pick(1, 1, 3), r.int(1, 9)]);
    const [size, strides, pad] = [r.int(2, 5), [r.int(1, 3), 1], r.pick('same', 'valid')];
    const filter = x([size, 1, image.shape[3]]);
    return [
      tf.maxPool(image, [size, 1], strides, pad),
      tf.avgPool(image, [size, 1], strides, pad),
      tf.dilation2d(image, filter, strides, pad),
      tf.depthwiseConv2d(image, tf.expandDims(filter, 3), strides, pad),
    ];
  },
};

for (const [name, call] of Object.entries(CALLS)) {
  test(`${name} match the cpu backend`, async () => {
    for (let seed = 0; seed < 30; seed++) {
      const results = [];
      for (const backend of ['cpu', 'wasm']) {
        await tf.setBackend(backend);
        const r = new Random(seed);
        const x = (shape) =>
          tf.tensor(
            r.list(tf.util.sizeFromShape(shape), () => r.int(-9, 9)),
            shape,
          );
        results.push(outcome(() => call(r, x)));
      }
      assertAlike(results[1], results[0], 1e-6, `seed ${seed}:`);
    }
  });
}
