// Builds seeded random ONNX models, and compares what they give here and on onnxruntime.
import {test} from 'node:test';

import {
  OnnxGraph,
  Random,
  assertAlike,
  assertWithinStep,
  feedOf,
  loadOnnxModel,
  runHere,
  runOnOrt,
} from './support.mjs';

export class Case extends OnnxGraph {
  feeds = [];

  constructor(random) {
    super();
    this.random = random;
  }

  given(values, shape, type = 'float32') {
    this.feeds.push({values, shape, type});
    return this.input(shape, type);
  }

  some = (shape, type, ...range) =>
    this.given(feedOf(this.random, shape, type, ...range).values, shape, type);
  weights = (shape, type, ...range) =>
    this.constant(feedOf(this.random, shape, type, ...range).values, shape, type);
  /** An optional input, half of the time. */
  maybe = (make) => (this.random.flip() ? make() : '');
  /** One of onnxruntime's own ops. */
  ms = (op, inputs, attributes, count) =>
    this.ops(`com.microsoft.${op}`, inputs, attributes, count);
  ml = (op, inputs, attributes, count) => this.ops(`ai.onnx.ml.${op}`, inputs, attributes, count);
}

/** `build` returns the outputs. With a `step`, they are quantized. */
export function agrees(name, build, {rounds = 12, opset = 21, step} = {}) {
  test(`${name} agrees with onnxruntime`, async () => {
    for (let seed = 0; seed < rounds; seed++) {
      const g = new Case(new Random(seed));
      for (const y of [build(g, g.random, seed)].flat(2)) g.output(y);
      const file = g.encode(opset);
      const expected = await runOnOrt(file, g.feeds);
      const actual = await runHere(loadOnnxModel, file, g.feeds);
      if (step) assertWithinStep(actual, expected, step, `seed ${seed}:`);
      else assertAlike(actual, expected, 1e-4, `seed ${seed}:`);
    }
  });
}

const RANGES = {int8: [-128, 127], uint8: [0, 255]};
export const bytes = (g, kind, shape, type) => g[kind](shape, type, ...RANGES[type]);
export const scales = (g, shape, size) => g.weights(shape, 'float32', size, 2 * size);
export const zero = (g, type) => g.scalar((type === 'int8' ? 0 : 128) + g.random.int(-9, 9), type);
