// Pooling and dilation, and the gradients of the windowed ops.
import {FLOAT, NUMERIC, REAL, sameAs} from '../dtypes';
import * as abi from '../generated/abi';
import {type Kernel, kernel} from '../kernel';
import type {Operand} from '../native/operand';
import {backwardWindow, window, type WindowAttrs, type WindowPointer} from '../native/window';
import {castTo} from './promote';

type Axes = 2 | 3;

/** The ABI pools tensors of either rank, and a kernel only those that its name says. */
function poolingWindow(x: Operand, attrs: WindowAttrs, axes: Axes, dy?: Operand): WindowPointer {
  if (x.rank !== axes + 2) {
    throw new Error(`the input must have rank ${axes + 2}, but has the shape [${x.shape.join()}].`);
  }
  return dy ? backwardWindow(attrs, {input: x.shape, output: dy.shape}, axes) : window(attrs, axes);
}

function pool(op: typeof abi.maxPool, x: Operand, attrs: WindowAttrs, axes: Axes): Operand {
  const result = op(x, poolingWindow(x, attrs, axes));
  // The specs of tfjs-core make a 1x1 pooling that keeps the shape the identity, even where a
  // stride and a numeric pad only happen to cancel.
  const isIdentity =
    axes === 2 &&
    !Array.isArray(attrs.pad) &&
    result.shape.every((size, axis) => size === x.shape[axis]) &&
    [attrs.filterSize].flat().every((size) => size === 1);
  return isIdentity ? x : result;
}

function maxPool(x: Operand, attrs: WindowAttrs, axes: Axes): Operand {
  if (x.dtype !== 'bool') return pool(abi.maxPool, x, attrs, axes);
  return castTo(abi.unary(abi.UNARY_RELU, maxPool(castTo(x, 'int32'), attrs, axes)), 'bool');
}

function avgPoolGrad(dy: Operand, input: Operand, attrs: WindowAttrs, axes: Axes): Operand {
  const pooling = poolingWindow(input, attrs, axes, dy);
  const dx = abi.avgPoolBackprop(dy, input.shape, pooling);
  const {pad} = attrs;
  if (typeof pad !== 'object' || axes === 3) return dx;
  // With a list of pads a spec of tfjs-core counts the padding, although the forward op does not.
  const pads = pad.map((pair, axis) => (axis === 1 || axis === 2 ? pair : [0, 0]));
  const padded = pads.map((pair, axis) => pair[0]! + input.shape[axis]! + pair[1]!);
  const unpadded = backwardWindow({...attrs, pad: 0}, {input: padded, output: dy.shape});
  const whole = abi.avgPoolBackprop(dy, padded, unpadded);
  return abi.slice(
    whole,
    pads.map((pair) => pair[0]!),
    input.shape,
    [1, 1, 1, 1],
  );
}

const POOLING_GRADIENT = {dy: FLOAT, input: NUMERIC};

const poolingKernels = (suffix: string, axes: Axes): Kernel[] => [
  kernel(`MaxPool${suffix}`, {x: REAL}, ({x}, attrs: WindowAttrs) => maxPool(x, attrs, axes)),
  kernel(`AvgPool${suffix}`, {x: NUMERIC}, ({x}, attrs: WindowAttrs) =>
    pool(abi.avgPool, x, attrs, axes),
  ),
  kernel(`MaxPool${suffix}Grad`, POOLING_GRADIENT, ({dy, input}, attrs: WindowAttrs) =>
    abi.maxPoolBackprop(input, dy, poolingWindow(input, attrs, axes, dy)),
  ),
  kernel(`AvgPool${suffix}Grad`, POOLING_GRADIENT, ({dy, input}, attrs: WindowAttrs) =>
    avgPoolGrad(dy, input, attrs, axes),
  ),
];

const DILATION = {x: NUMERIC, filter: sameAs('x')};

const dilationGradient = (name: string, op: typeof abi.dilation2dBackpropInput) =>
  kernel(name, {...DILATION, dy: FLOAT}, ({x, filter, dy}, attrs: WindowAttrs) =>
    op(x, filter, dy, window(attrs)),
  );

const filterGradient = (name: string, op: typeof abi.conv2dBackpropFilter, axes: Axes) =>
  kernel(name, {x: FLOAT, dy: FLOAT}, ({x, dy}, attrs: WindowAttrs & {filterShape: number[]}) => {
    const forward = {input: x.shape, output: dy.shape, filter: attrs.filterShape};
    return op(x, dy, attrs.filterShape, backwardWindow(attrs, forward, axes));
  });

export const windowKernels: Kernel[] = [
  ...poolingKernels('', 2),
  ...poolingKernels('3D', 3),
  kernel(
    'MaxPoolWithArgmax',
    {x: NUMERIC},
    ({x}, attrs: WindowAttrs & {includeBatchInIndex: boolean}) => {
      const pooling = poolingWindow(x, attrs, 2);
      return [abi.maxPool(x, pooling), abi.maxPoolArgmax(x, pooling, attrs.includeBatchInIndex)];
    },
  ),
  kernel('Dilation2D', DILATION, ({x, filter}, attrs: WindowAttrs) =>
    abi.dilation2d(x, filter, window(attrs)),
  ),
  dilationGradient('Dilation2DBackpropInput', abi.dilation2dBackpropInput),
  dilationGradient('Dilation2DBackpropFilter', abi.dilation2dBackpropFilter),
  filterGradient('Conv2DBackpropFilter', abi.conv2dBackpropFilter, 2),
  filterGradient('Conv3DBackpropFilterV2', abi.conv3dBackpropFilter, 3),
  filterGradient('DepthwiseConv2dNativeBackpropFilter', abi.depthwiseConv2dBackpropFilter, 2),
  kernel(
    'DepthwiseConv2dNativeBackpropInput',
    {dy: FLOAT, filter: FLOAT},
    ({dy, filter}, attrs: WindowAttrs & {inputShape: number[]}) => {
      const forward = {input: attrs.inputShape, output: dy.shape, filter: filter.shape};
      return abi.depthwiseConv2dBackpropInput(
        dy,
        filter,
        attrs.inputShape,
        backwardWindow(attrs, forward),
      );
    },
  ),
];
