import assert from 'node:assert/strict';
import {test} from 'node:test';

import {evaluate, random, tf} from './window-support.mjs';

const FLAG = 'WASM_WINOGRAD_CONVOLUTION';
const SIDE = 32;
const SHAPE = [1, SIDE, SIDE, 32];
const CHANGED_ROW = 13;

const CONVOLUTIONS = {
  conv2d: (x, filter) => tf.conv2d(x, filter, 1, 'same'),
  'fused.conv2d': (x, filter) => tf.fused.conv2d({x, filter, strides: 1, pad: 'same'}),
  conv2dTranspose: (x, filter) => tf.conv2dTranspose(x, filter, SHAPE, 1, 'same'),
  conv3d: (x, filter) => tf.conv3d(tf.expandDims(x), tf.expandDims(filter), 1, 'same'),
  conv3dTranspose: (x, filter) =>
    tf.conv3dTranspose(tf.expandDims(x), tf.expandDims(filter), [1, ...SHAPE], 1, 'same'),
};

/** Whether a row of the input changes the bits of an output whose window does not hold it. */
function reachesBeyondWindows(convolve) {
  const [plain, changed] = evaluate(() => {
    const scale = tf.add(tf.oneHot(CHANGED_ROW, SIDE), 0.75);
    const inputs = [0.75, tf.reshape(scale, [SIDE, 1, 1])].map((by) => tf.mul(random(SHAPE), by));
    return inputs.map((x) => convolve(x, random([3, 3, 32, 32], 2)));
  });
  const rowOf = (i) => Math.floor(i / (SIDE * 32));
  return plain.values.some(
    (value, i) => Math.abs(rowOf(i) - CHANGED_ROW) > 1 && value !== changed.values[i],
  );
}

for (const [name, convolve] of Object.entries(CONVOLUTIONS)) {
  test(`${FLAG} turns Winograd's method off and on again for ${name}`, () => {
    const flags = {...tf.env().getFlags()};
    assert.equal(reachesBeyondWindows(convolve), true);
    tf.env().set(FLAG, false);
    try {
      assert.equal(reachesBeyondWindows(convolve), false);
    } finally {
      tf.env().setFlags(flags);
    }
    assert.equal(reachesBeyondWindows(convolve), true);
  });
}
