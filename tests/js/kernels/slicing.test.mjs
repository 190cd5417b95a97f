import assert from 'node:assert/strict';
import {test} from 'node:test';

import {agrees, outcome, runKernel, tf} from './support.mjs';

agrees(
  'stridedSlice',
  (r) => {
    const x = r.reals();
    const bounds = () => x.shape.map((size) => r.int(-size - 1, size + 1));
    const mask = () => r.int(0, 2 ** x.rank - 1) | r.int(0, 2 ** x.rank - 1);
    return tf.stridedSlice(
      x,
      bounds(),
      bounds(),
      x.shape.map(() => r.pick(-2, -1, 2, 3)),
      mask(),
      mask(),
    );
  },
  {rounds: 80},
);

test('stridedSlice takes huge bounds, and anything where a mask overrides them', () => {
  const sliced = (attrs) =>
    outcome(() => runKernel('StridedSlice', {x: tf.tensor(['a', 'b', 'c'])}, attrs))[0].values;
  assert.deepEqual(sliced({begin: [1], end: [2 ** 63]}), ['b', 'c']);
  assert.deepEqual(sliced({begin: [2 ** 31], end: [-Infinity], strides: [-2]}), ['c', 'a']);
  assert.deepEqual(sliced({begin: [null], end: [], beginMask: 1, endMask: 1}), ['a', 'b', 'c']);
  assert.throws(() => sliced({begin: [null], end: [1]}), /StridedSlice: begin must be an integer/);
  assert.throws(() => sliced({begin: [0], end: []}), /StridedSlice: end has 0 entries/);
});
