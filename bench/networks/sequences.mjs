// Transformers and an LSTM as ONNX files with random weights, spelled as exporters spell them.
import {OnnxGraph} from '../../scripts/lib/onnx-file.mjs';
import {randomValues} from '../workloads/workload.mjs';

class Network extends OnnxGraph {
  seed = 0;

  /** @param {number[]} shape */
  weights(shape, reach = 0.05, middle = 0) {
    return this.constant(randomValues(shape, this.seed++, middle - reach, middle + reach), shape);
  }
}

/**
 * An encoder, or one step of a decoder that takes its cache after the tokens and gives it after the
 * logits. `isInt8` quantizes the weights, and the activations as they come.
 * @param {{layers: number, width: number, heads: number, words: number, isDecoder?: boolean, isInt8?: boolean}} sizes
 */
export function transformer({layers, width, heads, words, isDecoder, isInt8}) {
  const g = new Network();
  const size = width / heads;

  /** @type {(x: string, from: number, to: number) => string} */
  const multiply = (x, from, to) => {
    if (!isInt8) return g.op('MatMul', [x, g.weights([from, to])]);
    const bytes = g.constant(randomValues([from, to], g.seed++, -127, 127), [from, to], 'int8');
    const [steps, scale, zero] = g.ops('DynamicQuantizeLinear', [x], {}, 3);
    const sums = g.op('Cast', [g.op('MatMulInteger', [steps, bytes, zero])], {to: 1});
    return g.op('Mul', [sums, g.op('Mul', [scale, g.scalar(0.05 / 127)])]);
  };
  /** @type {typeof multiply} */
  const dense = (x, from, to) => g.op('Add', [multiply(x, from, to), g.weights([to])]);
  const mean = (/** @type {string} */ x) => g.op('ReduceMean', [x], {axes: [-1]});
  const norm = (/** @type {string} */ x) => {
    const centred = g.op('Sub', [x, mean(x)]);
    const variance = g.op('Add', [mean(g.op('Pow', [centred, g.scalar(2)])), g.scalar(1e-5)]);
    const unit = g.op('Div', [centred, g.op('Sqrt', [variance])]);
    return g.op('Add', [g.op('Mul', [unit, g.weights([width], 0.1, 1)]), g.weights([width])]);
  };
  const gelu = (/** @type {string} */ x) => {
    const gate = g.op('Add', [g.op('Erf', [g.op('Div', [x, g.scalar(Math.SQRT2)])]), g.scalar(1)]);
    return g.op('Mul', [g.op('Mul', [x, gate]), g.scalar(0.5)]);
  };
  /** @type {(x: string, tail: number[]) => string} */
  const reshape = (x, tail) => {
    const lead = g.op('Slice', [g.op('Shape', [x]), g.longs(0), g.longs(2)]);
    return g.op('Reshape', [x, g.op('Concat', [lead, g.longs(...tail)], {axis: 0})]);
  };
  const swap = (/** @type {string} */ x) => g.op('Transpose', [x], {perm: [0, 2, 1, 3]});

  let x = g.op('Gather', [g.weights([words, width]), g.input([1, 'tokens'], 'int64')]);
  const caches = [];
  for (let layer = 0; layer < layers; layer++) {
    const normed = norm(x);
    const [query, ...fresh] = [0, 1, 2].map(() =>
      swap(reshape(dense(normed, width, width), [heads, size])),
    );
    const [key, value] = fresh.map((part) =>
      isDecoder ? g.op('Concat', [g.input([1, heads, 'past', size]), part], {axis: 2}) : part,
    );
    if (isDecoder) caches.push(key, value);
    const scores = g.op('MatMul', [query, g.op('Transpose', [key], {perm: [0, 1, 3, 2]})]);
    const odds = g.op('Softmax', [g.op('Div', [scores, g.scalar(Math.sqrt(size))])], {axis: -1});
    const mixed = reshape(swap(g.op('MatMul', [odds, value])), [width]);
    x = g.op('Add', [x, dense(mixed, width, width)]);
    x = g.op('Add', [x, dense(gelu(dense(norm(x), width, 4 * width)), 4 * width, width)]);
  }
  for (const y of [isDecoder ? multiply(norm(x), width, words) : norm(x), ...caches]) g.output(y);
  return g.encode(14);
}

/** Two layers of 128 cells, over frames of 40 features. */
export function lstm() {
  const g = new Network();
  let x = g.input(['frames', 1, 40]);
  for (const features of [40, 128]) {
    const weights = [features, 128].map((depth) => g.weights([1, 512, depth], 0.1));
    const y = g.op('LSTM', [x, ...weights, g.weights([1, 1024])], {hidden_size: 128});
    x = g.op('Squeeze', [y, g.longs(1)]);
  }
  return g.output(x).encode(14);
}
