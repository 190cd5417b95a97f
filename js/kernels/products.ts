// Matrix products and convolutions. A fused kernel is recorded as its separate ops, so it equals
// them for every bias shape; the graph folds them into the product again where it can.
import type {BatchMatMulAttrs} from '@tensorflow/tfjs-core';

import {WINOGRAD_FLAG} from '../flags';
import {FLOAT, NUMERIC, optional, sameAs} from '../dtypes';
import * as abi from '../generated/abi';
import {type Kernel, kernel} from '../kernel';
import {tf} from '../native/context';
import type {Operand} from '../native/operand';
import {backwardWindow, isChannelsFirst, window, type WindowAttrs} from '../native/window';
import {asFloat, scalar} from './promote';

interface FusedInputs {
  bias: Operand | undefined;
  preluActivationWeights: Operand | undefined;
}

interface FusedAttrs {
  activation?: string;
  leakyreluAlpha?: number;
  dataFormat?: string;
}

type TransposedAttrs = WindowAttrs & {inputShape: number[]};

const FUSED = {bias: optional(NUMERIC), preluActivationWeights: optional(NUMERIC)};
const CONVOLUTION = {x: FLOAT, filter: FLOAT};
const TRANSPOSED = {dy: FLOAT, filter: FLOAT};
const MATRICES = {a: NUMERIC, b: sameAs('a')};

/** `op`, under the flag's present value. A hook on the flag would miss `setFlags` and `reset`. */
const underWinogradFlag =
  <Args extends unknown[]>(op: (...args: Args) => Operand) =>
  (...args: Args): Operand => {
    abi.winogradUse(tf.env().getBool(WINOGRAD_FLAG));
    return op(...args);
  };

const conv2d = underWinogradFlag(abi.conv2d);
const conv3d = underWinogradFlag(abi.conv3d);
const conv2dBackpropInput = underWinogradFlag(abi.conv2dBackpropInput);
const conv3dBackpropInput = underWinogradFlag(abi.conv3dBackpropInput);

/** A vector has one element for each channel, wherever the channels are. */
function alongChannels(x: Operand, dataFormat: string | undefined): Operand {
  return x.rank === 1 && isChannelsFirst(dataFormat) ? x.alias([x.size, 1, 1]) : x;
}

function finish(sum: Operand, inputs: FusedInputs, attrs: FusedAttrs): Operand {
  const {bias, preluActivationWeights: slope} = inputs;
  let x = sum;
  if (bias !== undefined) {
    const term = alongChannels(bias, attrs.dataFormat);
    const mixed = term.dtype !== x.dtype;
    x = abi.binary(abi.BINARY_ADD, mixed ? asFloat(x) : x, mixed ? asFloat(term) : term);
  }
  switch (attrs.activation ?? 'linear') {
    case 'linear':
      return x;
    case 'relu':
      return abi.unary(abi.UNARY_RELU, x);
    case 'relu6':
      return abi.unary(abi.UNARY_RELU6, x);
    case 'elu':
      return abi.unary(abi.UNARY_ELU, asFloat(x));
    case 'sigmoid':
      return abi.unary(abi.UNARY_SIGMOID, asFloat(x));
    case 'leakyrelu':
      return abi.binary(
        abi.BINARY_PRELU,
        asFloat(x),
        scalar(attrs.leakyreluAlpha ?? 0.2, 'float32'),
      );
    case 'prelu':
      if (slope === undefined) throw new Error('the prelu activation needs its weights.');
      return abi.binary(
        abi.BINARY_PRELU,
        asFloat(x),
        asFloat(alongChannels(slope, attrs.dataFormat)),
      );
    default:
      throw new Error(`Unknown fused activation ${attrs.activation}.`);
  }
}

const fusedConvolution = (name: string, convolve: typeof abi.conv2d) =>
  kernel(name, {...CONVOLUTION, ...FUSED}, (inputs, attrs: WindowAttrs & FusedAttrs) =>
    finish(convolve(inputs.x, inputs.filter, window(attrs)), inputs, attrs),
  );

/** A spec of tfjs-core transposes more rows and columns than "same" padding gives the result. */
function dropSurplus(
  dy: Operand,
  {pad, strides, inputShape, dataFormat}: TransposedAttrs,
): Operand {
  if (pad !== 'same' || dy.rank !== 4) return dy;
  const size = [...dy.shape];
  const first = isChannelsFirst(dataFormat) ? 2 : 1;
  for (const axis of [0, 1]) {
    const stride = typeof strides === 'number' ? strides : strides?.[axis];
    const wanted = Math.ceil(Number(inputShape?.[first + axis]) / Number(stride));
    if (wanted >= 0 && wanted < size[first + axis]!) size[first + axis] = wanted;
  }
  if (size.every((length, axis) => length === dy.shape[axis])) return dy;
  return abi.slice(dy, [0, 0, 0, 0], size, [1, 1, 1, 1]);
}

export const productKernels: Kernel[] = [
  kernel('BatchMatMul', MATRICES, ({a, b}, {transposeA, transposeB}: BatchMatMulAttrs) =>
    abi.matmul(a, b, transposeA, transposeB),
  ),
  kernel('_FusedMatMul', {...MATRICES, ...FUSED}, (inputs, attrs: BatchMatMulAttrs & FusedAttrs) =>
    finish(abi.matmul(inputs.a, inputs.b, attrs.transposeA, attrs.transposeB), inputs, attrs),
  ),
  kernel('Conv2D', CONVOLUTION, ({x, filter}, attrs: WindowAttrs) =>
    conv2d(x, filter, window(attrs)),
  ),
  kernel('DepthwiseConv2dNative', CONVOLUTION, ({x, filter}, attrs: WindowAttrs) =>
    abi.depthwiseConv2d(x, filter, window(attrs)),
  ),
  kernel('Conv3D', CONVOLUTION, ({x, filter}, attrs: WindowAttrs) =>
    conv3d(x, filter, window(attrs, 3)),
  ),
  fusedConvolution('FusedConv2D', conv2d),
  fusedConvolution('FusedDepthwiseConv2D', abi.depthwiseConv2d),
  kernel('Conv2DBackpropInput', TRANSPOSED, ({dy, filter}, attrs: TransposedAttrs) => {
    const forward = {input: attrs.inputShape, output: dy.shape, filter: filter.shape};
    return conv2dBackpropInput(
      dropSurplus(dy, attrs),
      filter,
      attrs.inputShape,
      backwardWindow(attrs, forward),
    );
  }),
  kernel('Conv3DBackpropInputV2', TRANSPOSED, ({dy, filter}, attrs: TransposedAttrs) =>
    conv3dBackpropInput(dy, filter, attrs.inputShape, window(attrs, 3)),
  ),
];
