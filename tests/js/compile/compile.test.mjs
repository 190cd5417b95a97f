import assert from 'node:assert/strict';
import {test} from 'node:test';

import {restart} from '../loader/support.mjs';
import {bytesInUse, onCpu, pattern, tf, watchRoom} from '../reliability/support.mjs';
import {arrays, start, warmUp} from './support.mjs';

test('from the third call it replays, and earlier results stay', async (t) => {
  const {counted, warnings} = await start(t);
  const filter = pattern([3, 3, 2, 4]);
  const fn = ({image}, [shift], scale) => {
    const features = tf.relu(tf.add(tf.conv2d(tf.mul(image, scale), filter, 1, 'same'), shift));
    const best = tf.argMax(features, 3);
    return {features, more: [best, tf.greater(best, 1), image, filter], scale, none: null};
  };
  const compiled = counted(fn);
  const argsOf = (seed) => [{image: pattern([1, 5, 5, 2], seed)}, [pattern([4], seed)], 2];
  const results = [1, 2, 3, 4, 5].map((seed) => compiled(...argsOf(seed)));
  assert.equal(compiled.calls, 2);
  results.forEach((result, i) => {
    assert.deepEqual(arrays(result), arrays(fn(...argsOf(i + 1))));
    assert.deepEqual([result.scale, result.none, result.more[1].dtype], [2, null, 'bool']);
  });
  assert.deepEqual(warnings(), []);
});

test('the caller owns the results, and nothing else is left', async (t) => {
  const {counted} = await start(t);
  const [x, weights] = [pattern([4, 4]), pattern([4, 4], 2)];
  tf.tidy(() => tf.matMul(x, weights).dataSync());
  const checkRoom = watchRoom();
  const {numTensors} = tf.memory();
  const compiled = counted((x) => [x, weights, tf.matMul(tf.add(x, [1, 2, 3, 4]), weights)]);
  for (let call = 0; call < 5; call++) {
    call % 2 ? tf.dispose(compiled(x)) : tf.tidy(() => void compiled(x)[2].dataSync());
    assert.equal(tf.memory().numTensors, numTensors);
  }
  assert.ok(!x.isDisposed && !weights.isDisposed);
  compiled.dispose();
  checkRoom();
  assert.throws(() => compiled(x), /has been disposed/);
});

test('other shapes, dtypes and arguments get plans of their own', async (t) => {
  const {counted} = await start(t);
  class Options {
    factor = 2;
  }
  const options = new Options();
  const fn = (a, b, factor) => tf.div(a === b ? a : tf.sub(a, b), factor.factor ?? factor);
  const compiled = counted(fn);
  const [a, b, long] = [pattern([2], 1), pattern([2], 7), pattern([3])];
  const cases = [
    [a, b, 2],
    [a, a, 2],
    [a, b, 0],
    [a, b, -0],
    [long, long, 2],
    [tf.cast(a, 'int32'), b, 2],
    [a, b, {factor: 3}],
    [a, b, options],
  ];
  for (let round = 0; round < 4; round++) {
    for (const args of cases) assert.deepEqual(arrays(compiled(...args)), arrays(fn(...args)));
  }
  assert.equal(compiled.calls, 2 * cases.length);
  options.factor = 4;
  assert.deepEqual(arrays(compiled(a, b, options)), arrays(fn(a, b, 4)));
});

test('arguments that keep changing get one warning', async (t) => {
  const {counted, warnings} = await start(t);
  const crop = counted((x, [from, size]) => tf.slice(x, from, size));
  const x = tf.range(0, 100);
  for (let from = 0; from < 40; from++) {
    assert.deepEqual(crop(x, [from, 1]).arraySync(), [from]);
    assert.equal(warnings().length, from < 16 ? 0 : 1);
  }
  assert.match(warnings()[0], /arguments keep changing/);
  for (let round = 0; round < 2; round++) warmUp(crop, x, [0, 2]);
  assert.equal(crop.calls, 43);
});

test('the replays that are kept are bounded', async (t) => {
  const {counted} = await start(t);
  const compiled = counted((x) => tf.add(x, tf.range(0, 1000)));
  const useShapes = (first) => {
    for (let rows = first; rows < first + 40; rows++)
      tf.tidy(() => warmUp(compiled, tf.ones([rows, 1])));
    return bytesInUse();
  };
  assert.ok(Math.abs(useShapes(2) - useShapes(42)) < 4000);
});

test('an assigned variable is seen, whatever is made from it', async (t) => {
  const {counted, warnings} = await start(t);
  const model = tf.sequential({
    layers: [
      tf.layers.gru({units: 5, inputShape: [6, 3], recurrentInitializer: 'glorotUniform'}),
      tf.layers.batchNormalization(),
      tf.layers.dense({units: 2}),
    ],
  });
  const offset = tf.variable(tf.scalar(1));
  const snapshot = offset.clone();
  const fn = (x, passed) => [model.predict(x), offset, tf.mul(passed, 2), tf.add(snapshot, x)];
  const compiled = counted(fn);
  for (let call = 0; call < 6; call++) {
    const x = pattern([2, 6, 3], call);
    assert.deepEqual(arrays(compiled(x, offset)), arrays(fn(x, offset)));
    if (call % 2 === 0) continue;
    model.setWeights(model.getWeights().map((weights) => tf.add(weights, 0.125)));
    offset.assign(tf.scalar(call));
  }
  assert.deepEqual([compiled.calls, warnings()], [2, []]);
});

test('indices are checked at every call, with the error of the op', async (t) => {
  const {counted} = await start(t);
  const table = pattern([4, 2]);
  for (const [fn, message] of [
    [(i) => tf.gather(table, i), /^Error: GatherV2: the index value 9 /],
    [(i) => tf.gatherND(table, tf.reshape(i, [1, 2])), /^Error: GatherNd: the index value 9 /],
    [
      (i) => tf.scatterND(tf.reshape(i, [2, 1]), [1, 2], [4]),
      /^Error: ScatterNd: the index value 9 /,
    ],
    [(i) => tf.unsortedSegmentSum([1, 2], i, 4), /the index value 9 /],
    [(i) => tf.bincount(tf.sub(tf.scalar(5, 'int32'), i), [], 6), /non-negative/],
    [(i) => tf.image.cropAndResize(tf.ones([4, 2, 2, 1]), tf.ones([2, 4]), i, [1, 1]), /value 9 /],
  ]) {
    const compiled = counted(fn);
    const indices = (...values) => tf.tensor1d(values, 'int32');
    warmUp(compiled, indices(0, 1));
    assert.deepEqual(arrays(compiled(indices(3, 0))), arrays(fn(indices(3, 0))));
    assert.equal(compiled.calls, 2);
    assert.throws(() => compiled(indices(9, 0)).dataSync(), message);
  }
});

test('a bad index that is still pending fails the readers of what follows from it', async (t) => {
  const {counted} = await start(t);
  const table = pattern([4, 2]);
  const lookUp = (scores) => tf.gather(table, tf.argMax(scores, 1)).neg();
  const scoresWith = (best) => tf.oneHot([0, best], 9).cast('float32');
  for (const fn of [lookUp, counted(lookUp)]) {
    warmUp(fn, scoresWith(1));
    const [bad, good] = [fn(scoresWith(7)), fn(scoresWith(3))];
    assert.throws(() => tf.sum(bad).dataSync(), /gather: the index value 7 is not in \[0, 3\]/);
    await assert.rejects(bad.data(), /the index value 7/);
    assert.deepEqual(arrays(good), arrays(tf.gather(table, [0, 3]).neg()));
  }
});

test('a read of a constant does not stop a replay', async (t) => {
  const {counted, warnings} = await start(t);
  const axes = tf.tensor1d([0, 1], 'int32');
  const compiled = counted((x) => tf.sum(x, tf.slice(axes, 1, 1).arraySync()));
  warmUp(compiled, pattern([2, 3]));
  assert.deepEqual(compiled(tf.ones([2, 3])).arraySync(), [3, 3]);
  assert.deepEqual([compiled.calls, warnings()], [2, []]);
});

const OBSTACLES = {
  'a read': [/reads a value that depends on an input/, () => (x) => tf.scalar(x.dataSync()[0] * 0)],
  'an awaited read': [/reads a value/, () => (x) => (void x.data(), x)],
  'a shape that follows from values': [/reads a value/, () => (x) => tf.unique(x).values],
  'a kernel that reads in JavaScript': [
    /reads a value/,
    () => (x) => tf.broadcastArgs(tf.cast(tf.abs(x), 'int32'), tf.ones([1], 'int32')),
  ],
  'random numbers': [/random numbers/, () => (x) => tf.add(x, tf.randomNormal([2]))],
  dropout: [/random numbers/, () => (x) => tf.dropout(x, 0.5)],
  'a draw': [/random numbers/, () => (x) => tf.multinomial(x, 3)],
  'an assignment': [
    /assigns/,
    (sum = tf.variable(tf.zeros([2]))) =>
      (x) => (sum.assign(tf.add(sum, x)), sum),
  ],
  'a read of a variable': [
    /reads a variable/,
    (v = tf.variable(tf.scalar(1))) =>
      (x) =>
        tf.mul(x, v.arraySync()),
  ],
  'changing data': [
    /JavaScript data that changes/,
    (count = 0) =>
      (x) =>
        tf.add(x, count++),
  ],
  pixels: [/uploads pixels/, () => () => tf.tensor3d(new Int32Array(768), [16, 16, 3], 'int32')],
  'a kept state': [
    /keeps a tensor/,
    (state = tf.zeros([2])) =>
      (x) => {
        const next = tf.keep(tf.add(state, x));
        state.dispose();
        return (state = next);
      },
  ],
  'a string result': [/string tensor/, () => () => tf.tensor(['a'])],
  'a typed array': [
    /is a Float32Array/,
    () => (x, values) => tf.add(x, values),
    new Float32Array(2),
  ],
};

for (const [name, [cause, make, ...more]] of Object.entries(OBSTACLES)) {
  test(`with ${name} it calls the function, and warns once`, async (t) => {
    const {counted, warnings} = await start(t);
    const {random} = Math;
    const compiled = counted(make());
    for (let call = 0; call < 5; call++) arrays(compiled(tf.tensor([1, 2]), ...more));
    assert.deepEqual([compiled.calls, warnings().length, Math.random], [5, 1, random]);
    assert.match(warnings()[0], cause);
  });
}

test('it follows the function in disposing, and in using what is disposed', async (t) => {
  const {counted} = await start(t);
  let weights = tf.scalar(2);
  const compiled = counted((x) => [tf.mul(x, weights), x.dispose()][0]);
  for (let call = 0; call < 4; call++) {
    const x = tf.scalar(call);
    assert.deepEqual([compiled(x).arraySync(), x.isDisposed], [2 * call, true]);
  }
  assert.equal(compiled.calls, 2);
  weights.dispose();
  assert.throws(() => compiled(tf.scalar(1)));
  weights = tf.scalar(3);
  assert.equal(compiled(tf.scalar(1)).arraySync(), 3);
});

test('under a tape, another backend or another trace it calls the function', async (t) => {
  const {wasm, counted, warnings} = await start(t);
  const square = counted((x) => tf.square(x));
  warmUp(square, tf.scalar(1));
  assert.equal(tf.grad(square)(tf.scalar(3)).arraySync(), 6);
  assert.equal(await onCpu(() => square(tf.scalar(4)).arraySync()), 16);
  const outer = counted((x) => tf.add(square(x), 1));
  warmUp(outer, tf.scalar(1));
  assert.deepEqual([outer(tf.scalar(5)).arraySync(), outer.calls], [26, 2]);
  assert.equal(square(await onCpu(() => tf.scalar(6))).arraySync(), 36);
  await restart(wasm);
  warmUp(square, tf.scalar(1));
  assert.deepEqual([square(tf.scalar(7)).arraySync(), warnings()], [49, []]);
});

test('an error leaves no trace open, and misuse is named', async (t) => {
  const {wasm, counted} = await start(t);
  const compiled = counted((x) => (compiled.calls === 2 ? assert.fail('once') : tf.neg(x)));
  const x = tf.scalar(1);
  compiled(x).dispose();
  const {numTensors} = tf.memory();
  assert.throws(() => compiled(x), /once/);
  assert.equal(tf.memory().numTensors, numTensors);
  warmUp(compiled, x);
  assert.equal(compiled.calls, 3);
  assert.throws(() => wasm.compile(5), /expected a function/);
  assert.throws(() => wasm.compile(async (y) => y)(x), /must be synchronous/);
  x.dispose();
  assert.throws(() => compiled(x), /disposed tensor/);
});
