// Pooling and dilation, and the gradients of the windowed ops.
import {FLOAT, NUMERIC, sameAs} from '../dtypes';
import * as abi from '../generated/abi';
import {type Kernel, kernel} from '../kernel';
import type {Operand} from '../native/operand';
import {window, type WindowAttrs, type WindowPointer} from '../native/window';

/** The ABI pools tensors of either rank, and a kernel only those that its name says. */
function poolingWindow(x: Operand, attrs: WindowAttrs, axes: 2 | 3): WindowPointer {
  if (x.rank !== axes + 2) {
    throw new Error(`the input must have rank ${axes + 2}, but has the shape [${x.shape.join()}].`);
  }
  return window(attrs, axes);
}

const poolingKernels = (suffix: string, axes: 2 | 3): Kernel[] => [
  kernel(`MaxPool${suffix}`, {x: NUMERIC}, ({x}, attrs: WindowAttrs) =>
    abi.maxPool(x, poolingWindow(x, attrs, axes)),
  ),
  kernel(`AvgPool${suffix}`, {x: NUMERIC}, ({x}, attrs: WindowAttrs) =>
    abi.avgPool(x, poolingWindow(x, attrs, axes)),
  ),
  kernel(`MaxPool${suffix}Grad`, {dy: FLOAT, input: NUMERIC}, ({dy, input}, attrs: WindowAttrs) =>
    abi.maxPoolBackprop(input, dy, poolingWindow(input, attrs, axes)),
  ),
  kernel(`AvgPool${suffix}Grad`, {dy: FLOAT, input: NUMERIC}, ({dy, input}, attrs: WindowAttrs) =>
    abi.avgPoolBackprop(dy, input.shape, poolingWindow(input, attrs, axes)),
  ),
];

const DILATION = {x: NUMERIC, filter: sameAs('x')};

const dilationGradient = (name: string, op: typeof abi.dilation2dBackpropInput) =>
  kernel(name, {...DILATION, dy: FLOAT}, ({x, filter, dy}, attrs: WindowAttrs) =>
    op(x, filter, dy, window(attrs)),
  );

const filterGradient = (name: string, op: typeof abi.conv2dBackpropFilter, axes: 2 | 3) =>
  kernel(name, {x: FLOAT, dy: FLOAT}, ({x, dy}, attrs: WindowAttrs & {filterShape: number[]}) =>
    op(x, dy, attrs.filterShape, window(attrs, axes)),
  );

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
    ({dy, filter}, attrs: WindowAttrs & {inputShape: number[]}) =>
      abi.depthwiseConv2dBackpropInput(dy, filter, attrs.inputShape, window(attrs)),
  ),
];
