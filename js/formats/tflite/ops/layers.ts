// Convolutions, pooling, products, resizing and LSTM.
import * as abi from '../../../generated/abi';
import type {Operand} from '../../../native/operand';
import {fourier} from '../../composites';
import type {Run} from '../../program';
import {
  add,
  alongLast,
  concat,
  fail,
  integers,
  moveAxis,
  numbersOf,
  reshape,
  sliceAxis,
  squeeze,
  stack,
  tensorOf,
} from '../../tensors';
import {biased, convolve, convolveBytes, pool, spread, spreadAt, type Window} from '../../windows';
import {byteLayer, byteOpOf, centreWeights, packWeights} from '../bytes';
import type {Node, Op} from '../node';
import {activationOf} from './elementwise';

/** The padding is field 0. The others are named from the outermost axis in. */
function windowOf(node: Node, strides: number[], dilations?: number[]): Window {
  const {options} = node;
  if (options.byte(0) >>> 1) node.lack(`the padding number ${options.byte(0)}`);
  return {
    pads: options.flag(0) ? 'valid' : 'same',
    strides: strides.map((field) => options.int(field)),
    dilations: dilations?.map((field) => options.int(field, 1)) ?? strides.map(() => 1),
  };
}

const pooling = (
  apply: (x: Operand, sizes: number[], moving: Window) => Operand,
  kind?: Op[3],
): Op => [
  1,
  1,
  (node) => {
    const [moving, sizes, activate] = [
      windowOf(node, [2, 1]),
      [node.options.int(4), node.options.int(3)],
      activationOf(node, 5),
    ];
    return ([x]) => activate(apply(x, sizes, moving));
  },
  kind,
];

const resizing = (interpolation: number, firstFlag: number, kind?: Op[3]): Op => [
  2,
  2,
  ({options}) => {
    const [alignsCorners, isCentred] = [options.flag(firstFlag), options.flag(firstFlag + 1)];
    return ([x, size]) => {
      const [height, width] = numbersOf(size);
      return abi.resize(x, height, width, interpolation, alignsCorners, isCentred);
    };
  },
  kind,
];

/** From [output channels, height, width, input channels]. */
const transposedFilter = ([w]: Operand[]) => abi.transpose(w, [1, 2, 0, 3]);

/** MediaPipe's. Its options are three int32: the padding, and the strides along width and height. */
function defineTransposeBias(node: Node): Run {
  const {buffer, byteOffset, length} = node.customOptions;
  if (length < 12) fail('it is damaged: Convolution2DTransposeBias has no options.');
  const [padding, across, down] = new Int32Array(buffer.slice(byteOffset, byteOffset + 12));
  if (padding !== 1 && padding !== 2) node.lack(`the padding number ${padding}`);
  const strides = [down, across];
  node.prepare(1, transposedFilter);
  return ([x, filter, bias]) => {
    const pads = strides.map((stride, i) =>
      padding === 1 ? Math.max(filter.shape[i] - ((x.shape[i + 1] - 1) % stride) - 1, 0) : 0,
    );
    const sizes = strides.map(
      (stride, i) => stride * (x.shape[i + 1] - 1) + filter.shape[i] - pads[i],
    );
    return add(
      spreadAt(
        x,
        filter,
        {strides, dilations: [1, 1]},
        1,
        pads.map((pad) => pad >> 1),
        sizes,
      ),
      bias,
    );
  };
}

const CELL_FUNCTIONS = new Map([
  [1, abi.UNARY_RELU],
  [3, abi.UNARY_RELU6],
  [4, abi.UNARY_TANH],
]);

/** Its gates are input, forget, cell and output: from 1 for the input's weights, 5 for the state's. */
function defineLstm(node: Node): Run {
  const {options} = node;
  const squash =
    CELL_FUNCTIONS.get(options.byte(0)) ??
    (node.lack(`the activation number ${options.byte(0)}`), 0);
  const [cellClip, isTimeMajor] = [options.float(1) || Infinity, options.flag(3)];
  if (!node.has(1)) node.lack('coupled gates');
  if (node.has(16)) node.lack('a projection');
  if (node.has(21)) node.lack('layer norm');
  if (options.flag(5)) node.lack('diagonal weights');
  const join: Run = (gates) => concat(gates, 0);
  for (const first of [1, 5, 12])
    node.prepare(first, join, [first, first + 3, first + 1, first + 2]);
  if (node.has(9)) node.prepare(9, join, [9, 11, 10]);
  node.release([2, 3, 4, 6, 7, 8, 10, 11, 13, 14, 15]);
  node.assigns(1, [18, 19]);
  const swapped = (x: Operand) => (isTimeMajor ? x : moveAxis(x, 0, 1));
  return (inputs) => {
    const [x, w, r, peepholes, bias, h, c] = [0, 1, 5, 9, 12, 18, 19].map((i) => inputs[i]);
    const sums = add(abi.matmul(swapped(x), w, false, true), bias);
    const state = stack(
      [h, c].map((part) => reshape(part, [-1, r.shape[1]])),
      0,
    );
    const [y, last] = abi.recurrent(
      abi.CELL_LSTM,
      sums,
      r,
      state,
      peepholes ?? tensorOf([], 'float32'),
      integers([]),
      false,
      abi.UNARY_SIGMOID,
      squash,
      squash,
      Infinity,
      cellClip,
    );
    return [swapped(y), ...[0, 1].map((i) => squeeze(sliceAxis(last, 0, i, 1), [0]))];
  };
}

function defineConv(node: Node): Run {
  const [moving, activate] = [windowOf(node, [2, 1], [5, 4]), activationOf(node, 3)];
  const op = byteOpOf(node, 4, 0, 3);
  if (op && op.inputShape[3] === op.bytes.shape[3]) {
    const [outputs, ...window] = op.bytes.shape;
    packWeights(node, op, [1, 2, 3, 0]);
    return byteLayer(node, op, 3, (x, w, zero) =>
      convolveBytes(x, zero, w, [...window, outputs], moving),
    );
  }
  node.prepare(1, ([w]) => moveAxis(w, 0, -1));
  return ([x, filter, bias]) =>
    activate(biased(convolve(x, filter, moving, x.shape[3] / filter.shape[2]), bias));
}

function defineDepthwise(node: Node): Run {
  const [moving, activate] = [windowOf(node, [2, 1], [6, 5]), activationOf(node, 4)];
  const sums = (x: Operand, w: Operand) =>
    convolve(x, reshape(w, [w.shape[1], w.shape[2], 1, w.shape[3]]), moving, x.shape[3]);
  const op = byteOpOf(node, 4, 3, 4);
  if (!op) return ([x, w, bias]) => activate(biased(sums(x, w), bias));
  centreWeights(node, op);
  return byteLayer(node, op, 4, sums);
}

function defineFullyConnected(node: Node): Run {
  const [activate, keepsAxes] = [activationOf(node, 0), node.options.flag(2)];
  if (node.options.flag(1)) node.lack('shuffled weights');
  const shaped = (y: Operand, x: Operand) =>
    keepsAxes ? reshape(y, [...x.shape.slice(0, -1), y.shape[1]]) : y;
  const op = byteOpOf(node, 2, 0, 0);
  if (!op) {
    return ([x, w, bias]) =>
      shaped(activate(biased(abi.matmul(reshape(x, [-1, w.shape[1]]), w, false, true), bias)), x);
  }
  const [columns, depth] = op.bytes.shape;
  packWeights(node, op, [1, 0]);
  return byteLayer(node, op, 0, (x, w, zero) =>
    shaped(abi.byteMatmul(reshape(x, [-1, depth]), zero, w, columns), x),
  );
}

export const layerOps: Record<string, Op> = {
  CONV_2D: [2, 3, defineConv],
  DEPTHWISE_CONV_2D: [2, 3, defineDepthwise],
  CONV_3D: [
    2,
    3,
    (node) => {
      const [moving, activate] = [windowOf(node, [1, 3, 2], [5, 7, 6]), activationOf(node, 4)];
      return ([x, filter, bias]) => activate(biased(convolve(x, filter, moving, 1), bias));
    },
  ],
  TRANSPOSE_CONV: [
    3,
    4,
    (node) => {
      const [moving, activate] = [windowOf(node, [2, 1]), activationOf(node, 3)];
      node.prepare(1, transposedFilter);
      return ([shape, filter, x, bias]) =>
        activate(biased(spread(x, filter, moving, 1, numbersOf(shape)), bias));
    },
  ],
  CONV_3D_TRANSPOSE: [
    3,
    4,
    (node) => {
      const [moving, activate] = [windowOf(node, [1, 3, 2], [5, 7, 6]), activationOf(node, 4)];
      return ([shape, filter, x, bias]) =>
        activate(biased(spread(x, filter, moving, 1, numbersOf(shape)), bias));
    },
  ],
  'custom Convolution2DTransposeBias': [3, 3, defineTransposeBias],

  MAX_POOL_2D: pooling((x, sizes, moving) => pool(abi.maxPool, x, sizes, moving), 'moves'),
  AVERAGE_POOL_2D: pooling((x, sizes, moving) => pool(abi.avgPool, x, sizes, moving)),
  L2_POOL_2D: pooling((x, sizes, moving) =>
    abi.unary(abi.UNARY_SQRT, pool(abi.avgPool, abi.unary(abi.UNARY_SQUARE, x), sizes, moving)),
  ),
  RESIZE_BILINEAR: resizing(abi.INTERPOLATION_BILINEAR, 2),
  RESIZE_NEAREST_NEIGHBOR: resizing(abi.INTERPOLATION_NEAREST, 0, 'moves'),

  FULLY_CONNECTED: [2, 3, defineFullyConnected],
  BATCH_MATMUL: [
    2,
    2,
    ({options}) => {
      const [transposesA, transposesB] = [options.flag(0), options.flag(1)];
      return ([a, b]) => abi.matmul(a, b, transposesA, transposesB);
    },
  ],
  UNIDIRECTIONAL_SEQUENCE_LSTM: [1, 24, defineLstm],
  RFFT2D: [
    2,
    2,
    () =>
      ([x, lengths]) => {
        const [height, width] = numbersOf(lengths);
        const rows = sliceAxis(fourier(x, width, false), -1, 0, Math.floor(width / 2) + 1);
        return alongLast(rows, -2, (columns) => fourier(columns, height, false));
      },
  ],
};
