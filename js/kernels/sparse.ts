import {ANY, INT, NUMERIC, sameAs} from '../dtypes';
import * as abi from '../generated/abi';
import {type Kernel, kernel, SpecifiedError} from '../kernel';
import {tf} from '../native/context';
import {Operand} from '../native/operand';
import {atLeast, filled, product, requireRank, requireShape, show} from './attributes';
import {integers, newIntegers, takeRows, vectorOf} from './bookkeeping';
import {castTo} from './promote';
import {integersOf, moved} from './string-pool';

function fillEmptyRows(indices: Operand, values: Operand, denseShape: Operand, fallback: Operand) {
  const errors = tf.backend_util;
  const shape = vectorOf(denseShape, 'denseShape');
  const rank = shape.length;
  const count = values.size;
  requireRank(values, 'values', 1);
  requireShape(indices, 'indices', [count, rank]);
  requireRank(fallback, 'defaultValue', 0);
  const rows = atLeast(shape[0], 0, 'denseShape[0]');
  if (rows === 0 && count > 0)
    throw new SpecifiedError(errors.getSparseFillEmptyRowsIndicesDenseShapeMismatch(count));

  const coordinates = integersOf(indices);
  const lengths = newIntegers(rows);
  for (let i = 0; i < count; i++) {
    const row = coordinates[i * rank]!;
    if (row < 0)
      throw new SpecifiedError(errors.getSparseFillEmptyRowsNegativeIndexErrorMessage(i, row));
    if (row >= rows)
      throw new SpecifiedError(
        errors.getSparseFillEmptyRowsOutOfRangeIndexErrorMessage(i, row, rows),
      );
    lengths[row]!++;
  }
  let total = 0;
  const next = lengths.map((length) => (total += length || 1) - (length || 1));

  const filledIndices = newIntegers(total, rank);
  // The default value comes after the others.
  const sources = newIntegers(total).fill(count);
  const empty = new Uint8Array(rows);
  next.forEach((place, row) => {
    filledIndices[place * rank] = row;
    empty[row] = lengths[row] === 0 ? 1 : 0;
  });
  const places = newIntegers(count).map((_, i) => {
    const place = next[coordinates[i * rank]!]!++;
    filledIndices.set(coordinates.subarray(i * rank, (i + 1) * rank), place * rank);
    sources[place] = i;
    return place;
  });
  const all = moved([values, fallback.alias([1])], (...parts) => abi.concat(parts, 0));
  return [
    integers(filledIndices, [total, rank]),
    takeRows(all, sources),
    Operand.of(empty, [rows], 'bool'),
    integers(places),
  ];
}

function inferShape(from: number[], requested: number[]): number[] {
  const errors = tf.backend_util;
  const open = requested.indexOf(-1);
  const shape = requested.map((size, axis) => {
    if (size < -1)
      throw new SpecifiedError(errors.getSparseReshapeNegativeOutputDimErrorMessage(axis, size));
    if (size === -1 && axis !== open) {
      throw new SpecifiedError(
        errors.getSparseReshapeMultipleNegativeOneOutputDimErrorMessage(open, axis),
      );
    }
    return Math.abs(size);
  });
  const size = product(from);
  const known = product(shape);
  if (!Number.isSafeInteger(size))
    throw new Error(`${show(from)} is above the limit of 2^53 elements.`);
  if (open < 0) {
    if (known !== size)
      throw new SpecifiedError(errors.getSparseReshapeInputOutputMismatchErrorMessage(from, shape));
    return shape;
  }
  if (known === 0)
    throw new SpecifiedError(errors.getSparseReshapeEmptyTensorZeroOutputDimErrorMessage());
  if (size % known !== 0)
    throw new SpecifiedError(errors.getSparseReshapeInputOutputMultipleErrorMessage(from, shape));
  shape[open] = atLeast(size / known, 0, 'the inferred size');
  return shape;
}

function reshape(indices: Operand, inputShape: Operand, newShape: Operand): Operand[] {
  const from = Array.from(vectorOf(inputShape, 'inputShape'), (size) =>
    atLeast(size, 0, 'inputShape'),
  );
  const to = inferShape(from, Array.from(vectorOf(newShape, 'newShape')));
  const count = indices.shape[0] ?? 0;
  requireShape(indices, 'inputIndices', [count, from.length]);
  const coordinates = integersOf(indices);
  const result = newIntegers(count, to.length);
  for (let i = 0; i < count; i++) {
    let offset = from.reduce((sum, size, axis) => {
      const index = coordinates[i * from.length + axis]!;
      if (index >= 0 && index < size) return sum * size + index;
      throw new Error(`the index ${index} is outside axis ${axis} of ${show(from)}.`);
    }, 0);
    for (let axis = to.length - 1; axis >= 0; axis--) {
      result[i * to.length + axis] = offset % to[axis]!;
      offset = Math.floor(offset / to[axis]!);
    }
  }
  return [integers(result, [count, to.length]), integers(to)];
}

function segmentSum(data: Operand, indices: Operand, segmentIds: Operand): Operand {
  const errors = tf.backend_util;
  const rows = data.shape[0];
  if (rows === undefined) throw new Error('data must have at least one axis.');
  const ids = vectorOf(segmentIds, 'segmentIds');
  requireShape(indices, 'indices', segmentIds.shape);
  const count = (ids.at(-1) ?? -1) + 1;
  if (count <= 0 && ids.length > 0)
    throw new SpecifiedError(errors.getSparseSegmentReductionNegativeSegmentIdsErrorMessage());
  integersOf(indices).forEach((index, i) => {
    const id = ids[i]!;
    const next = ids[i + 1];
    if (next !== undefined && next < id)
      throw new SpecifiedError(
        errors.getSparseSegmentReductionNonIncreasingSegmentIdsErrorMessage(),
      );
    if (next !== id && (id < 0 || id >= count)) {
      throw new SpecifiedError(
        errors.getSparseSegmentReductionSegmentIdOutOfRangeErrorMessage(id, count),
      );
    }
    if (index < 0 || index >= rows) {
      throw new SpecifiedError(
        errors.getSparseSegmentReductionIndicesOutOfRangeErrorMessage(i, index, rows),
      );
    }
  });
  return abi.segmentSum(abi.gather(data, indices, 0, 0), segmentIds, count);
}

function segmentMean(data: Operand, indices: Operand, segmentIds: Operand): Operand {
  const sums = segmentSum(data, indices, segmentIds);
  const count = sums.shape[0]!;
  const lengths = abi.bincount(segmentIds, abi.fill('int32', [0], 0), count);
  const divisors = abi.binary(abi.BINARY_MAXIMUM, lengths, integers([1]));
  return abi.binary(
    abi.BINARY_DIV,
    sums,
    castTo(divisors, sums.dtype).alias([count, ...filled(sums.rank - 1, 1)]),
  );
}

const segmentKernel = (name: string, reduce: typeof segmentSum) =>
  kernel(name, {data: NUMERIC, indices: INT, segmentIds: INT}, ({data, indices, segmentIds}) =>
    reduce(data, indices, segmentIds),
  );

export const sparseKernels: Kernel[] = [
  kernel(
    'SparseFillEmptyRows',
    {indices: INT, values: ANY, denseShape: INT, defaultValue: sameAs('values')},
    ({indices, values, denseShape, defaultValue}) =>
      fillEmptyRows(indices, values, denseShape, defaultValue),
  ),
  kernel(
    'SparseReshape',
    {inputIndices: INT, inputShape: INT, newShape: INT},
    ({inputIndices, inputShape, newShape}) => reshape(inputIndices, inputShape, newShape),
  ),
  segmentKernel('SparseSegmentSum', segmentSum),
  segmentKernel('SparseSegmentMean', segmentMean),
];
