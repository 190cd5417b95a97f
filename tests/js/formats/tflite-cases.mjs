// Small TFLite files with their inputs, and their comparison with LiteRT.js.
import assert from 'node:assert/strict';
import {test} from 'node:test';

import {difference} from '../../../scripts/lib/difference.mjs';
import {
  Random,
  TFLiteGraph,
  assertWithinStep,
  feedOf,
  inferShapes,
  loadTFLiteModel,
  runHere,
  runOnLiteRt,
} from './support.mjs';

export const [INT, BOOL] = [{type: 'int32'}, {type: 'bool'}];
export const tried = new Set();

export class Case extends TFLiteGraph {
  feeds = [];
  others = [];

  constructor(random) {
    super();
    this.random = random;
  }

  some(shape, type = 'float32', ...range) {
    this.feeds.push(feedOf(this.random, shape, type, ...range));
    return this.input(shape, {type});
  }

  weights = (shape, size = 1) =>
    this.constant(feedOf(this.random, shape, 'float32', -size, size).values, shape);
  flags = (shape) => this.op('LESS', [this.some(shape), this.constant([0], [])], [], BOOL);
  int = (value) => this.ints([value], []);
}

/** Floats may differ by a small share of their output's largest magnitude. All else must be equal. */
export function assertClose(actual, expected, context = '') {
  assert.equal(actual.length, expected.length, context);
  expected.forEach(({shape, dtype, values}, k) => {
    const label = `${context} output ${k}`;
    if (dtype !== 'float32') return assert.deepEqual(actual[k], {shape, dtype, values}, label);
    assert.deepEqual([actual[k].shape, actual[k].dtype], [shape, dtype], label);
    const error = difference([actual[k].values], [values]);
    assert.ok(
      error < 1e-5,
      `${label} differs by ${error}: ${actual[k].values.slice(0, 12)}, not ${values.slice(0, 12)}`,
    );
  });
}

/** `build` returns the outputs. With a `step`, they are quantized. */
export function agrees(name, build, {rounds = 4, step} = {}) {
  test(`${name} agrees with LiteRT.js`, async () => {
    for (let seed = 0; seed < rounds; seed++) {
      const g = new Case(new Random(seed));
      const readable = (y) =>
        g.tensors[y].type === 'bool'
          ? g.op('CAST', [y], [], INT)
          : g.tensors[y].scales
            ? g.op('DEQUANTIZE', [y])
            : y;
      g.output(...[build(g, g.random)].flat().map(readable));
      const bytes = await inferShapes(g, g.others, g.feeds);
      const [actual, expected] = [
        await runHere(loadTFLiteModel, bytes, g.feeds),
        await runOnLiteRt(bytes, g.feeds),
      ];
      if (step) assertWithinStep(actual, expected, step, `seed ${seed}:`);
      else assertClose(actual, expected, `seed ${seed}:`);
      for (const operator of g.operators) tried.add(operator.name);
    }
  });
}

export const each = (names, build, options) =>
  names.split(' ').forEach((op) => agrees(op, (g, r) => build(g, r, op), options));
