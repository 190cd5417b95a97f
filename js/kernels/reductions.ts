import type {
  ArgMaxAttrs,
  CumsumAttrs,
  FusedBatchNormAttrs,
  LRNAttrs,
  MaxAttrs,
  SoftmaxAttrs,
  SumAttrs,
} from '@tensorflow/tfjs-core';

import {BOOL, FLOAT, optional, REAL} from '../dtypes';
import * as abi from '../generated/abi';
import {type Kernel, kernel} from '../kernel';
import type {Operand} from '../native/operand';
import {axesOf, axisOf} from './attributes';
import {asFloat, asNumber, castTo, scalar} from './promote';

const unchanged = (x: Operand) => x;

const reduction = (name: string, op: number, promote: (x: Operand) => Operand, rule = REAL) =>
  kernel(name, {x: rule}, ({x}, {axis, keepDims}: SumAttrs) =>
    abi.reduce(op, promote(x), axesOf(axis, x), keepDims),
  );

const search = (name: string, find: typeof abi.argmax) =>
  kernel(name, {x: REAL}, ({x}, {axis}: ArgMaxAttrs) => {
    if (x.rank === 0) return scalar(0, 'int32');
    const axes = axesOf(axis ?? 0, x);
    if (axes.length !== 1) throw new Error(`there must be one axis, but got ${axes.length}.`);
    return find(asNumber(x), axes[0]!);
  });

const scan = (name: string, op: number) =>
  kernel(name, {x: REAL}, ({x}, {axis, exclusive, reverse}: CumsumAttrs) =>
    abi.scan(op, asNumber(x), axisOf(axis ?? 0, x.rank), exclusive, reverse),
  );

function softmax(x: Operand, axis: number): Operand {
  const last = x.rank - 1;
  if (axis === last) return abi.softmax(x);
  const swap = x.shape.map((_, i) => (i === axis ? last : i === last ? axis : i));
  return abi.transpose(abi.softmax(abi.transpose(x, swap)), swap);
}

export const reductionKernels: Kernel[] = [
  reduction('Sum', abi.REDUCE_SUM, asNumber),
  reduction('Prod', abi.REDUCE_PROD, asNumber),
  reduction('Mean', abi.REDUCE_MEAN, asFloat),
  reduction('Min', abi.REDUCE_MIN, unchanged),
  reduction('All', abi.REDUCE_MIN, unchanged, BOOL),
  reduction('Any', abi.REDUCE_MAX, unchanged, BOOL),
  kernel('Max', {x: REAL}, ({x}, {reductionIndices, keepDims}: MaxAttrs) =>
    abi.reduce(abi.REDUCE_MAX, x, axesOf(reductionIndices, x), keepDims),
  ),
  search('ArgMax', abi.argmax),
  search('ArgMin', abi.argmin),
  scan('Cumsum', abi.REDUCE_SUM),
  scan('Cumprod', abi.REDUCE_PROD),

  kernel('Softmax', {logits: FLOAT}, ({logits}, {dim}: SoftmaxAttrs) =>
    softmax(logits, axisOf(dim ?? -1, logits.rank)),
  ),
  kernel(
    'FusedBatchNorm',
    {x: REAL, mean: REAL, variance: REAL, scale: optional(REAL), offset: optional(REAL)},
    ({x, mean, variance, scale, offset}, {varianceEpsilon}: FusedBatchNormAttrs) => {
      const normalized = abi.batchNorm(
        asFloat(x),
        asFloat(mean),
        asFloat(variance),
        scale ? asFloat(scale) : scalar(1, 'float32'),
        offset ? asFloat(offset) : scalar(0, 'float32'),
        varianceEpsilon ?? 0.001,
      );
      return castTo(normalized, x.dtype);
    },
  ),
  kernel('LRN', {x: REAL}, ({x}, {depthRadius, bias, alpha, beta}: LRNAttrs) =>
    castTo(abi.lrn(asFloat(x), depthRadius, bias, alpha, beta), x.dtype),
  ),
  kernel('LRNGrad', {x: FLOAT, y: FLOAT, dy: FLOAT}, ({x, y, dy}, attrs: LRNAttrs) =>
    abi.lrnBackprop(x, y, dy, attrs.depthRadius, attrs.bias, attrs.alpha, attrs.beta),
  ),
];
