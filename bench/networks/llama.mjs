// Language models in the shape of Llama with random weights, under the names that Transformers.js uses.
import {OnnxGraph} from '../../scripts/lib/onnx-file.mjs';
import {randomValues} from '../workloads/workload.mjs';

const POSITIONS = 2048;
const BLOCK = 32;

/**
 * @typedef {object} Sizes
 * @property {number} layers
 * @property {number} width
 * @property {number} heads
 * @property {number} keyHeads
 * @property {number} inner
 * @property {number} words
 */

/**
 * The bits of the float16 just below in size, or of 0 for one that would be subnormal.
 * @param {number} x
 */
export function halfOf(x) {
  const exponent = Math.floor(Math.log2(Math.abs(x)));
  if (exponent < -14) return 0;
  return (x < 0 ? 0x8000 : 0) | (((exponent + 14) << 10) + Math.abs(x) * 2 ** (10 - exponent));
}

class Decoder extends OnnxGraph {
  seed = 0;
  /** @type {[string, string][]} */
  presents = [];

  /** @param {Sizes} sizes */
  constructor(sizes, type = 'float32') {
    super();
    this.sizes = sizes;
    this.type = type;
    this.size = sizes.width / sizes.heads;
    this.ids = this.input([1, 'tokens'], 'int64', 'input_ids');
    this.mask = this.input([1, 'all'], 'int64', 'attention_mask');
    this.total = this.op('Gather', [this.op('Shape', [this.mask]), this.scalar(1, 'int64')]);
  }

  /** @type {(values: Float32Array, shape: number[]) => string} */
  reals = (values, shape) =>
    this.constant(this.type === 'float16' ? values.map(halfOf) : values, shape, this.type);

  /** @type {(shape: number[], low: number, high: number) => string} */
  weights = (shape, low, high) => this.reals(randomValues(shape, this.seed++, low, high), shape);

  /** @type {(shape: number[], type: string) => string} */
  bytes = (shape, type) => this.constant(randomValues(shape, this.seed++, 0, 256), shape, type);

  gain = () => this.weights([this.sizes.width], 0.9, 1.1);

  /** The cosines and sines of the rotary embedding, with `copies` of each row side by side. */
  angles(copies = 1) {
    const [half, columns] = [this.size / 2, (copies * this.size) / 2];
    const angles = Float32Array.from(
      {length: POSITIONS * columns},
      (_, i) => Math.floor(i / columns) / 1e4 ** ((i % half) / half),
    );
    return [Math.cos, Math.sin].map((wave) => this.reals(angles.map(wave), [POSITIONS, columns]));
  }

  /** @type {(layer: number, role: string) => string} */
  past = (layer, role) =>
    this.input(
      [1, this.sizes.keyHeads, 'past', this.size],
      this.type,
      `past_key_values.${layer}.${role}`,
    );

  /** @type {(x: string, multiply: (x: string, from: number, to: number) => string) => string} */
  feedForward(x, multiply) {
    const {width, inner} = this.sizes;
    const [gate, up] = [0, 1].map(() => multiply(x, width, inner));
    const swish = this.op('Mul', [gate, this.op('Sigmoid', [gate])]);
    return multiply(this.op('Mul', [swish, up]), inner, width);
  }

  /** @param {string} logits */
  finish(logits) {
    this.output(logits, 'logits');
    for (const [tensor, name] of this.presents) this.output(tensor, name);
    return this.encode(17);
  }
}

/**
 * With weights of 4 bits, in onnxruntime's own ops.
 * @param {Sizes} sizes
 */
export function fusedLlama(sizes, type = 'float32') {
  const {layers, width, heads, keyHeads, words} = sizes;
  const g = new Decoder(sizes, type);
  /** @type {(rows: number, depth: number) => string} */
  const scales = (rows, depth) =>
    g.weights([rows, depth / BLOCK], 0.1 / depth ** 0.5, 0.2 / depth ** 0.5);
  /** @type {(x: string, K: number, N: number) => string} */
  const multiply = (x, K, N) => {
    const inputs = [x, g.bytes([N, K / BLOCK, BLOCK / 2], 'uint8'), scales(N, K)];
    return g.op('com.microsoft.MatMulNBits', inputs, {K, N, bits: 4, block_size: BLOCK});
  };
  const norm = (/** @type {string} */ x) => g.op('SimplifiedLayerNormalization', [x, g.gain()]);
  const total = g.op('Cast', [g.total], {to: 6});
  const last = g.op('Sub', [total, g.constant([1], [1], 'int32')]);
  const angles = g.angles();
  const table = [g.bytes([words, width / 2], 'uint8'), g.ids, scales(words, width)];
  let x = g.op('com.microsoft.GatherBlockQuantized', table, {bits: 4, block_size: BLOCK});
  for (let layer = 0; layer < layers; layer++) {
    const normed = norm(x);
    const parts = [heads, keyHeads, keyHeads].map((count) =>
      multiply(normed, width, count * g.size),
    );
    const [mixed, key, value] = g.ops(
      'com.microsoft.GroupQueryAttention',
      [...parts, g.past(layer, 'key'), g.past(layer, 'value'), last, total, ...angles],
      {num_heads: heads, kv_num_heads: keyHeads, do_rotary: 1},
      3,
    );
    g.presents.push([key, `present.${layer}.key`], [value, `present.${layer}.value`]);
    x = g.op('Add', [x, multiply(mixed, width, width)]);
    x = g.op('Add', [x, g.feedForward(norm(x), multiply)]);
  }
  return g.finish(g.op('Cast', [multiply(norm(x), width, words)], {to: 1}));
}

/**
 * In the loose ops of PyTorch's exporter. `isInt8` quantizes it dynamically, with one table for both ends.
 * @param {Sizes} sizes
 */
export function exportedLlama(sizes, isInt8 = false) {
  const {layers, width, heads, keyHeads, words} = sizes;
  const g = new Decoder(sizes);
  const {op, longs, size} = g;
  /** @type {(x: string, from: number, to: number) => string} */
  const multiply = (x, from, to) => {
    if (!isInt8) return op('MatMul', [x, g.weights([from, to], -0.05, 0.05)]);
    const [bytes, scale, zero] = g.ops('DynamicQuantizeLinear', [x], {}, 3);
    const sums = op('MatMulInteger', [bytes, g.bytes([from, to], 'int8'), zero]);
    return op('Mul', [op('Cast', [sums], {to: 1}), op('Mul', [scale, g.scalar(0.05 / 127)])]);
  };
  const norm = (/** @type {string} */ x) => {
    const mean = op('ReduceMean', [op('Pow', [x, g.scalar(2)])], {axes: [-1]});
    return op('Mul', [op('Div', [x, op('Sqrt', [op('Add', [mean, g.scalar(1e-5)])])]), g.gain()]);
  };
  const swap = (/** @type {string} */ x) => op('Transpose', [x], {perm: [0, 2, 1, 3]});
  const places = op('Unsqueeze', [g.input([1, 'tokens'], 'int64', 'position_ids'), longs(1)]);
  const [cosines, sines] = g.angles(2).map((table) => op('Gather', [table, places]));
  const rotate = (/** @type {string} */ x) => {
    const [first, second] = g.ops('Split', [x], {axis: 3}, 2);
    const turned = op('Concat', [op('Neg', [second]), first], {axis: 3});
    return op('Add', [op('Mul', [x, cosines]), op('Mul', [turned, sines])]);
  };
  const all = op('Range', [g.scalar(0, 'int64'), g.total, g.scalar(1, 'int64')]);
  const isLater = op('Greater', [all, op('Unsqueeze', [places, longs(3)])]);
  const bias = op('Where', [isLater, g.scalar(-3.4e38), g.scalar(0)]);

  const table = isInt8 ? g.bytes([words, width], 'int8') : g.weights([words, width], -0.5, 0.5);
  const real = (/** @type {string} */ x) =>
    isInt8 ? op('DequantizeLinear', [x, g.scalar(0.004)]) : x;
  let x = real(op('Gather', [table, g.ids]));
  for (let layer = 0; layer < layers; layer++) {
    const normed = norm(x);
    const [query, ...fresh] = [heads, keyHeads, keyHeads].map((count) =>
      swap(op('Reshape', [multiply(normed, width, count * size), longs(0, 0, count, size)])),
    );
    const [keys, values] = ['key', 'value'].map((role, i) => {
      const cache = op('Concat', [g.past(layer, role), i ? fresh[i] : rotate(fresh[i])], {axis: 2});
      g.presents.push([cache, `present.${layer}.${role}`]);
      const copies = op('Expand', [
        op('Unsqueeze', [cache, longs(2)]),
        longs(heads / keyHeads, 1, 1),
      ]);
      return op('Reshape', [copies, longs(1, heads, -1, size)]);
    });
    const scores = op('MatMul', [rotate(query), op('Transpose', [keys], {perm: [0, 1, 3, 2]})]);
    const odds = op('Softmax', [op('Add', [op('Div', [scores, g.scalar(size ** 0.5)]), bias])]);
    const mixed = op('Reshape', [swap(op('MatMul', [odds, values])), longs(0, 0, width)]);
    x = op('Add', [x, multiply(mixed, width, width)]);
    x = op('Add', [x, g.feedForward(norm(x), multiply)]);
  }
  return g.finish(op('MatMul', [norm(x), real(op('Transpose', [table]))]));
}
