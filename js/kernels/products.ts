// Matrix products and convolutions. A fused kernel is recorded as its separate ops, so it equals
// them for every bias shape; the graph folds them into the product again where it can.
import type {BatchMatMulAttrs} from '@tensorflow/tfjs-core';

import {FLOAT, NUMERIC, sameAs} from '../dtypes';
import * as abi from '../generated/abi';
import {type Kernel, kernel} from '../kernel';
import {window, type WindowAttrs} from '../native/window';

type TransposedAttrs = WindowAttrs & {inputShape: number[]};

const CONVOLUTION = {x: FLOAT, filter: FLOAT};
const TRANSPOSED = {dy: FLOAT, filter: FLOAT};
const MATRICES = {a: NUMERIC, b: sameAs('a')};

export const productKernels: Kernel[] = [
  kernel('BatchMatMul', MATRICES, ({a, b}, {transposeA, transposeB}: BatchMatMulAttrs) =>
    abi.matmul(a, b, transposeA, transposeB),
  ),
  kernel('Conv2D', CONVOLUTION, ({x, filter}, attrs: WindowAttrs) =>
    abi.conv2d(x, filter, window(attrs)),
  ),
  kernel('DepthwiseConv2dNative', CONVOLUTION, ({x, filter}, attrs: WindowAttrs) =>
    abi.depthwiseConv2d(x, filter, window(attrs)),
  ),
  kernel('Conv3D', CONVOLUTION, ({x, filter}, attrs: WindowAttrs) =>
    abi.conv3d(x, filter, window(attrs, 3)),
  ),
  kernel('Conv2DBackpropInput', TRANSPOSED, ({dy, filter}, attrs: TransposedAttrs) =>
    abi.conv2dBackpropInput(dy, filter, attrs.inputShape, window(attrs)),
  ),
  kernel('Conv3DBackpropInputV2', TRANSPOSED, ({dy, filter}, attrs: TransposedAttrs) =>
    abi.conv3dBackpropInput(dy, filter, attrs.inputShape, window(attrs, 3)),
  ),
];
