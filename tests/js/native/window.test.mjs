// runKernel skips the checks of tfjs-core, as converted graphs do.
import assert from 'node:assert/strict';
import {test} from 'node:test';

import {evaluate, random, tf} from '../kernels/window-support.mjs';

/** For each windowed kernel: the shapes of valid inputs, and its attributes. */
function validCalls(axes) {
  const x = [1, ...Array(axes).fill(4), 2];
  const filter = [...Array(axes).fill(3), 2, 2];
  const thin = [3, 3, 2, 1];
  const element = [3, 3, 2];
  const suffix = axes === 3 ? '3D' : '';
  const version = axes === 3 ? 'V2' : '';
  const calls = [
    [`MaxPool${suffix}`, {x}],
    [`AvgPool${suffix}`, {x}],
    [`MaxPool${suffix}Grad`, {dy: x, input: x, output: x}],
    [`AvgPool${suffix}Grad`, {dy: x, input: x}],
    [`Conv${axes}D`, {x, filter}],
    [`Conv${axes}DBackpropInput${version}`, {dy: x, filter}, {inputShape: x}],
    [`Conv${axes}DBackpropFilter${version}`, {x, dy: x}, {filterShape: filter}],
  ];
  if (axes === 3) return calls;
  return [
    ...calls,
    ['MaxPoolWithArgmax', {x}],
    ['FusedConv2D', {x, filter}],
    ['DepthwiseConv2dNative', {x, filter: thin}],
    ['FusedDepthwiseConv2D', {x, filter: thin}],
    ['DepthwiseConv2dNativeBackpropInput', {dy: x, filter: thin}, {inputShape: x}],
    ['DepthwiseConv2dNativeBackpropFilter', {x, dy: x}, {filterShape: thin}],
    ['Dilation2D', {x, filter: element}],
    ['Dilation2DBackpropInput', {x, filter: element, dy: x}],
    ['Dilation2DBackpropFilter', {x, filter: element, dy: x}],
  ];
}

const CALLS = [...validCalls(2), ...validCalls(3)];

function run([name, shapes, attrs], damage = {}, makeInput = (shape) => random(shape)) {
  return evaluate(() => {
    const inputs = Object.entries(shapes).map(([input, shape]) => [input, makeInput(shape, input)]);
    const all = {filterSize: 3, strides: 1, pad: 'same', ...attrs, ...damage};
    return tf.engine().runKernel(name, Object.fromEntries(inputs), all);
  });
}

function assertRefused(call, words, damage, makeInput) {
  const before = tf.backend().numDataIds();
  const message = new RegExp(`^${call[0]}: .*${words}`);
  assert.throws(() => run(call, damage, makeInput), {name: 'Error', message});
  assert.equal(tf.backend().numDataIds(), before);
}

test('every windowed kernel names itself and a bad attribute, and works afterwards', () => {
  for (const call of CALLS) {
    const expected = run(call);
    for (const [damage, words] of [
      [{strides: 0}, 'stride is 0'],
      [{strides: -1}, 'stride is -1'],
      [{strides: 1.5}, 'must be an integer'],
      [{strides: 2 ** 40}, '(limit|dy is)'],
      [{strides: undefined}, 'strides must be'],
      [{strides: [1, 1, 1, 1]}, 'strides must be a number or a list'],
      [{dilations: 0}, 'dilation is 0'],
      [{pad: -1}, 'must not be negative'],
      [{pad: NaN}, 'must be an integer'],
      [{pad: 2 ** 30}, 'limit'],
      [{pad: 'full'}, 'Unknown padding'],
      [{pad: [[1, 1]]}, 'a pair for each'],
      [{pad: 1, dimRoundingMode: 'up'}, 'dimRoundingMode'],
      [{dataFormat: 'HWCN'}, 'dataFormat'],
    ]) {
      assertRefused(call, words, damage);
    }
    assert.deepEqual(run(call), expected);
  }
});

test('every windowed kernel refuses strings and inputs of another rank', () => {
  for (const call of CALLS) {
    assertRefused(call, 'is string but', {}, (shape) => tf.fill(shape, 'a', 'string'));
    assertRefused(call, 'rank', {}, (shape) => random(shape.slice(1)));
  }
});

test('every gradient refuses a dy that is too small, under any rounding', () => {
  const shrink = (shape, input) => random(input === 'dy' ? [1, 3, ...shape.slice(2)] : shape);
  for (const call of CALLS.filter(([, shapes]) => 'dy' in shapes)) {
    for (const pad of ['same', 1]) assertRefused(call, 'dy is \\[1,3,', {pad}, shrink);
  }
});

test('mismatched channels, depths and dtypes are refused', () => {
  assertRefused(['Conv2D', {x: [1, 4, 4, 3], filter: [3, 3, 2, 2]}], '3 channels');
  assertRefused(['BatchMatMul', {a: [2, 3], b: [4, 2]}], 'must match');
  assertRefused(['BatchMatMul', {a: [2, 2, 3], b: [3, 3, 2]}], 'broadcast');
  assertRefused(['_FusedMatMul', {a: [2, 3], b: [3, 2]}], 'activation', {activation: 'swish'});
  assertRefused(
    ['Dilation2D', {x: [1, 4, 4, 1], filter: [3, 3, 1]}],
    'filter is float32 but x is int32',
    {},
    (shape, input) => tf.ones(shape, input === 'x' ? 'int32' : 'float32'),
  );
});
