// Starts this backend beside the cpu backend, and compares the two on seeded random inputs.
import assert from 'node:assert/strict';
import {createRequire} from 'node:module';
import {test} from 'node:test';

const require = createRequire(import.meta.url);
export const tf = require('@tensorflow/tfjs-core');
require('@tensorflow/tfjs-backend-cpu');
require('tfjs-backend-kestrel');
assert.ok(await tf.setBackend('cpu'));
assert.ok(await tf.setBackend('wasm'));

export const runKernel = (...args) => tf.engine().runKernel(...args);

/** The shape, dtype and values of each tensor that `make` returns. */
export function outcome(make) {
  let results;
  tf.tidy(() => {
    const made = make();
    const tensors = made instanceof tf.Tensor ? [made] : Object.values(made).flat();
    results = tensors.map((x) => ({shape: x.shape, dtype: x.dtype, values: [...x.dataSync()]}));
  });
  return results;
}

/** Floats may differ by `tolerance` times one more than their size. All else must be equal. */
export function assertAlike(actual, expected, tolerance = 1e-5, context = '') {
  const layout = (results) =>
    results.map(({shape, dtype, values}) => [shape, dtype, values.length]);
  assert.deepEqual(layout(actual), layout(expected), context);
  expected.forEach(({dtype, values}, output) => {
    const slack = dtype === 'float32' || dtype === 'complex64' ? tolerance : 0;
    values.forEach((want, i) => {
      const got = actual[output].values[i];
      const close = Number.isFinite(want) && Math.abs(got - want) <= slack * (1 + Math.abs(want));
      if (close || Object.is(got, want)) return;
      assert.fail(`${context} output ${output}[${i}] is ${got}, not ${want}`);
    });
  });
}

export class Random {
  constructor(seed) {
    this.state = Math.imul(seed + 1, 0x9e3779b9);
  }

  /** In [0, 1). */
  next() {
    this.state = (Math.imul(this.state, 1664525) + 1013904223) | 0;
    return (Math.imul(this.state ^ (this.state >>> 15), 0x2c1b3c6d) >>> 0) / 2 ** 32;
  }

  /** Both ends are included. */
  int = (low, high) => low + Math.floor(this.next() * (high - low + 1));
  flip = () => this.next() < 0.5;
  pick = (...choices) => choices[this.int(0, choices.length - 1)];
  list = (length, make) => Array.from({length}, (_, i) => make(i));
  axis = (x) => this.int(0, x.rank - 1);

  shuffled(values) {
    return values
      .map((value) => [this.next(), value])
      .sort((a, b) => a[0] - b[0])
      .map(([, value]) => value);
  }

  /** Short axes, and now and then one that is longer than a few vectors. */
  shape(rank = this.int(1, 5)) {
    const long = this.int(0, 2 * rank);
    return this.list(rank, (axis) => this.int(1, axis === long ? 70 : rank > 4 ? 3 : 5));
  }

  /** A shape that broadcasts to `shape`. */
  within(shape) {
    return shape
      .slice(this.pick(0, this.int(0, shape.length)))
      .map((size) => this.pick(size, size, 1));
  }

  tensor(shape = this.shape(), dtype = 'float32', low = -4, high = 4) {
    const make = {
      float32: () => low + this.next() * (high - low),
      int32: () => this.int(low, high),
      bool: this.flip,
      string: () => this.pick('', 'a', 'b', 'ab', 'é'),
    }[dtype];
    return tf.tensor(this.list(tf.util.sizeFromShape(shape), make), shape, dtype);
  }

  indices = (shape, size) => this.tensor(shape, 'int32', 0, size - 1);
  numbers = (shape) => this.tensor(shape, this.pick('float32', 'int32'));
  reals = (shape) => this.tensor(shape, this.pick('float32', 'int32', 'bool'));
  anything = (shape) => this.tensor(shape, this.pick('float32', 'int32', 'bool', 'string'));

  /** Floats among which are the values that ops tend to get wrong. */
  awkward(shape) {
    const make = () =>
      this.pick(NaN, Infinity, -Infinity, 0, 1, -1, 0.5, -2.5, 8 * this.next() - 4);
    return tf.tensor(this.list(tf.util.sizeFromShape(shape), make), shape);
  }
}

/** A test that `make(random)` gives the same here, deferred or not, as on the cpu backend. */
export function agrees(name, make, {rounds = 30, tolerance} = {}) {
  test(`${name} agrees with the cpu backend`, async () => {
    const run = (seed) => outcome(() => make(new Random(seed)));
    await tf.setBackend('cpu');
    const expected = Array.from({length: rounds}, (_, seed) => run(seed));
    await tf.setBackend('wasm');
    const held = tf.backend().numDataIds();
    expected.forEach((results, seed) => {
      tf.env().set('WASM_DEFERRED_EXECUTION', seed % 3 !== 0);
      assertAlike(run(seed), results, tolerance, `seed ${seed}:`);
    });
    assert.equal(tf.backend().numDataIds(), held);
  });
}

export const complex = (r, shape) => tf.complex(r.tensor(shape), r.tensor(shape));
export const integers = (values) => tf.tensor1d(values, 'int32');

/** Row splits, as numbers. */
export const splits = (r, rows) =>
  r.list(rows, () => r.int(0, 3)).reduce((all, n) => [...all, all.at(-1) + n], [0]);
