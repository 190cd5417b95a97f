import type {
  BincountAttrs,
  DenseBincountAttrs,
  GatherV2Attrs,
  ScatterNdAttrs,
  SparseToDenseAttrs,
  UnsortedSegmentSumAttrs,
} from '@tensorflow/tfjs-core';

import {ANY, INT, NUMERIC, REAL, sameAs} from '../dtypes';
import * as abi from '../generated/abi';
import {type Kernel, kernel} from '../kernel';
import {integer} from '../native/arguments';
import {tf} from '../native/context';
import type {Operand} from '../native/operand';
import {axisOf, filled, listOf, requireShape, withinLimits} from './attributes';
import {asNumber, castTo, scalar} from './promote';
import {moved, movingKernel} from './string-pool';

function gather(x: Operand, indices: Operand, attrs: GatherV2Attrs): Operand {
  const axis = axisOf(attrs.axis ?? 0, x.rank);
  const batchDims = integer(attrs.batchDims ?? 0, 'batchDims');
  // For its checks, whose wording the specs of tfjs-core fix.
  if (batchDims !== 0)
    tf.backend_util.segment_util.collectGatherOpShapeInfo(
      x as never,
      indices as never,
      axis,
      batchDims,
    );
  return abi.gather(x, indices, axis, batchDims < 0 ? batchDims + indices.rank : batchDims);
}

/** The scattering kernels take a vector as a list of indices into one axis. */
const asRows = (indices: Operand) =>
  indices.rank < 2 ? indices.alias([indices.size, 1]) : indices;

/** A tensor of `shape` whose every element is the one of `x`. */
export const repeated = (x: Operand, shape: readonly number[]): Operand =>
  abi.tile(x.alias(filled(shape.length, 1)), shape);

function sparseToDense(
  indices: Operand,
  values: Operand,
  fallback: Operand,
  shape: readonly number[],
) {
  if (fallback.size !== 1) requireShape(fallback, 'defaultValue', []);
  const updates = values.rank === 0 ? repeated(values, indices.shape.slice(0, -1)) : values;
  return abi.scatterNd(repeated(fallback, shape), indices, updates, false);
}

function diagonal(x: Operand): Operand {
  const {size} = x;
  const shape = withinLimits([...x.shape, ...x.shape], 1);
  const places = abi.range('int32', 0, size + 1, size).alias([size, 1]);
  return abi
    .scatterNd(abi.fill(x.dtype, [size * size], 0), places, x.alias([size]), false)
    .alias(shape);
}

function denseBincount(x: Operand, weights: Operand, {size, binaryOutput}: DenseBincountAttrs) {
  if (!binaryOutput) return abi.bincount(x, weights, size);
  const counts = abi.bincount(x, abi.fill(weights.dtype, [0], 0), size);
  return abi.binary(abi.BINARY_MINIMUM, counts, scalar(1, weights.dtype));
}

export const indexingKernels: Kernel[] = [
  movingKernel('GatherV2', {x: ANY, indices: INT}, ({x, indices}, attrs: GatherV2Attrs) =>
    gather(x, indices, attrs),
  ),
  movingKernel('GatherNd', {params: ANY, indices: INT}, ({params, indices}) =>
    abi.gatherNd(params, indices),
  ),
  movingKernel('Diag', {x: ANY}, ({x}) => diagonal(x)),
  kernel(
    'ScatterNd',
    {indices: INT, updates: REAL},
    ({indices, updates}, {shape}: ScatterNdAttrs) => {
      const terms = asNumber(updates);
      return castTo(
        abi.scatterNd(abi.fill(terms.dtype, shape, 0), asRows(indices), terms, true),
        updates.dtype,
      );
    },
  ),
  kernel(
    'TensorScatterUpdate',
    {tensor: ANY, indices: INT, updates: sameAs('tensor')},
    ({tensor, indices, updates}) =>
      moved([tensor, updates], (x, slices) => abi.scatterNd(x, asRows(indices), slices, false)),
  ),
  kernel(
    'SparseToDense',
    {sparseIndices: INT, sparseValues: ANY, defaultValue: sameAs('sparseValues')},
    ({sparseIndices, sparseValues, defaultValue}, {outputShape}: SparseToDenseAttrs) =>
      moved([sparseValues, defaultValue], (values, fallback) =>
        sparseToDense(asRows(sparseIndices), values, fallback, listOf(outputShape, 'outputShape')),
      ),
  ),
  kernel(
    'UnsortedSegmentSum',
    {x: REAL, segmentIds: INT},
    ({x, segmentIds}, {numSegments}: UnsortedSegmentSumAttrs) =>
      abi.segmentSum(asNumber(x), segmentIds, numSegments),
  ),
  kernel('Bincount', {x: INT, weights: NUMERIC}, ({x, weights}, {size}: BincountAttrs) =>
    abi.bincount(x.alias([x.size]), weights.alias([weights.size]), size),
  ),
  kernel('DenseBincount', {x: INT, weights: NUMERIC}, ({x, weights}, attrs: DenseBincountAttrs) =>
    denseBincount(x, weights, attrs),
  ),
];
