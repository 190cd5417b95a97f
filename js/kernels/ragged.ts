import type {RaggedTensorToTensorAttrs} from '@tensorflow/tfjs-core';

import {ANY, INT, NUMERIC, sameAs, several} from '../dtypes';
import * as abi from '../generated/abi';
import {type Kernel, kernel, SpecifiedError} from '../kernel';
import {bridge, tf} from '../native/context';
import {Operand} from '../native/operand';
import {atLeast, filled, listOf, product, show, withinLimits} from './attributes';
import {integers, newIntegers, takeRows, vectorOf} from './bookkeeping';
import {integersOf, moved} from './string-pool';

/** The splits of rows that have these lengths. */
function splitsOf(rows: number, lengthOf: (row: number) => number): Int32Array {
  const splits = newIntegers(rows + 1);
  let total = 0;
  for (let row = 0; row < rows; row++) splits[row + 1] = total += lengthOf(row);
  withinLimits([total]);
  return splits;
}

/** Calls `visit` for each element of each row. `at` counts the elements of all rows. */
function eachElement(splits: Int32Array, visit: (at: number, row: number, column: number) => void) {
  for (let row = 0; row + 1 < splits.length; row++) {
    for (let at = splits[row]!; at < splits[row + 1]!; at++) visit(at, row, at - splits[row]!);
  }
}

function checkSplits(splits: Int32Array, limit: number): void {
  if (splits[0]! < 0) throw new SpecifiedError('Ragged splits must be non-negative');
  if (splits.at(-1)! > limit) throw new SpecifiedError('Ragged splits must not point past values');
  if (splits.some((split, i) => split < (splits[i - 1] ?? 0))) {
    throw new SpecifiedError('Ragged splits must be sorted in ascending order');
  }
}

function gather(nestedSplits: Operand[], values: Operand, indices: Operand): Operand[] {
  const levels = nestedSplits.map((splits) => vectorOf(splits, 'a tensor of splits'));
  if (levels.some((splits) => splits.length === 0))
    throw new SpecifiedError('Ragged splits may not be empty');
  if (values.rank === 0) throw new SpecifiedError('params.rank must be nonzero');
  let rows = integersOf(indices);
  const count = levels[0]!.length - 1;
  rows.forEach((row, i) => {
    if (row >= 0 && row < count) return;
    const place = tf.util.indexToLoc(i, indices.rank, tf.util.computeStrides(indices.shape));
    throw new SpecifiedError(`indices${show(place)} = ${row} is not in [0, ${count})`);
  });

  // The inner axes of the indices become levels whose rows are equally long.
  const results = indices.shape
    .slice(1)
    .map((length, axis) => splitsOf(product(indices.shape.slice(0, axis + 1)), () => length));
  levels.forEach((splits, level) => {
    checkSplits(
      splits,
      level + 1 < levels.length ? levels[level + 1]!.length - 1 : values.shape[0]!,
    );
    const taken = splitsOf(rows.length, (i) => splits[rows[i]! + 1]! - splits[rows[i]!]!);
    const inner = newIntegers(taken.at(-1)!);
    eachElement(taken, (at, i, column) => (inner[at] = splits[rows[i]!]! + column));
    results.push(taken);
    rows = inner;
  });
  // A scalar index takes the outermost level away.
  if (indices.rank === 0) results.shift();
  return [...results.map((splits) => integers(splits)), takeRows(values, rows)];
}

function range(starts: Operand, limits: Operand, deltas: Operand): Operand[] {
  const rows = [starts, limits, deltas].find((x) => x.rank > 0)?.size ?? 1;
  const reader = (x: Operand, name: string) => {
    if (x.rank > 1) throw new SpecifiedError(`${name} must be a scalar or vector`);
    if (x.rank === 1 && x.size !== rows)
      throw new SpecifiedError('starts, limits, and deltas must have the same shape');
    const values = bridge.read(x) as Float32Array | Int32Array;
    const {rank} = x;
    return (row: number) => values[row * rank]!;
  };
  const start = reader(starts, 'starts');
  const limit = reader(limits, 'limits');
  const delta = reader(deltas, 'deltas');
  const splits = splitsOf(rows, (row) => {
    if (delta(row) === 0) throw new SpecifiedError('Requires delta != 0');
    const length = Math.max(0, Math.ceil((limit(row) - start(row)) / delta(row)));
    if (!(length < 2 ** 31))
      throw new SpecifiedError('Requires ((limit - start) / delta) <= 2147483647');
    return length;
  });
  const values = new (starts.dtype === 'int32' ? Int32Array : Float32Array)(splits.at(-1)!);
  eachElement(splits, (at, row, column) => (values[at] = start(row) + column * delta(row)));
  return [integers(splits), Operand.of(values, [values.length], starts.dtype)];
}

/** The row splits of each ragged level. */
function levelsOf(
  partitions: Operand[],
  types: readonly string[],
  valueCount: number,
): Int32Array[] {
  const sized = types[0] === 'FIRST_DIM_SIZE';
  if (!sized && types[0] !== 'ROW_SPLITS')
    throw new Error(`Cannot handle ${types[0]} in first dimension.`);
  if (partitions[0]!.size === 0) throw new Error('the first partition needs at least one element.');
  let rows = sized
    ? atLeast(integersOf(partitions[0]!)[0], 0, 'the first size')
    : partitions[0]!.size - 1;
  const levels: Int32Array[] = [];
  for (let i = sized ? 1 : 0; i < types.length; i++) {
    let splits = vectorOf(partitions[i]!, 'a row partition');
    if (types[i] === 'VALUE_ROWIDS') {
      const lengths = newIntegers(rows);
      splits.forEach((row, at, ids) => {
        if (row < (ids[at - 1] ?? 0) || row >= rows) {
          throw new Error(`the row id ${row} is out of order, or is not less than ${rows}.`);
        }
        lengths[row]!++;
      });
      splits = splitsOf(rows, (row) => lengths[row]!);
    } else if (types[i] !== 'ROW_SPLITS') {
      throw new Error(`Cannot handle partition type ${types[i]}.`);
    } else if (splits.length !== rows + 1 || splits[0] !== 0) {
      throw new Error(`the splits of ${rows} rows must be ${rows + 1} numbers that begin with 0.`);
    }
    checkSplits(splits, Infinity);
    levels.push(splits);
    rows = splits.at(-1)!;
  }
  if (rows !== valueCount)
    throw new Error(`the partitions hold ${rows} values, but there are ${valueCount}.`);
  return levels;
}

function denseShapeOf(requested: Operand, levels: Int32Array[], values: Operand): number[] {
  const tight = [
    ...(levels.length > 0 ? [levels[0]!.length - 1] : values.shape.slice(0, 1)),
    ...levels.map((splits) =>
      splits.reduce((most, end, i) => Math.max(most, end - (splits[i - 1] ?? 0)), 0),
    ),
    ...values.shape.slice(1),
  ];
  const sizes = integersOf(requested);
  if (requested.rank === 0 && sizes[0] === -1) return withinLimits(tight, 1);
  const shape = Array.from(sizes, (size, axis) =>
    atLeast(size, -1, 'a size') < 0 ? tight[axis]! : size,
  );
  if (
    requested.rank !== 1 ||
    shape.length !== tight.length ||
    shape.some((size, axis) => axis > levels.length && size !== tight[axis])
  ) {
    throw new Error(`the ragged shape ${show(tight)} and shape=${show(sizes)} are incompatible.`);
  }
  return withinLimits(shape, 1);
}

function toDense(
  shape: number[],
  levels: Int32Array[],
  values: Operand,
  fallback: Operand,
): Operand {
  const count = values.shape[0]!;
  const element = values.shape.slice(1);
  const padded = [...filled(Math.max(0, values.rank - fallback.rank), 1), ...fallback.shape];
  if (
    fallback.rank >= values.rank ||
    element.some((size, axis) => ![1, size].includes(padded[axis + 1]!))
  ) {
    throw new Error(
      `defaultValue.shape=${show(fallback.shape)} and values.shape=${show(values.shape)} are incompatible.`,
    );
  }
  const repeats = [1, ...element].map((size, axis) => (padded[axis] === 1 ? size : 1));
  const all = abi.concat([values, abi.tile(fallback.alias(padded), repeats)], 0);

  // Where each row of the present level goes, or -1 if it is cut off.
  let places: Int32Array = newIntegers(levels.length > 0 ? levels[0]!.length - 1 : count).map(
    (_, row) => (row < shape[0]! ? row : -1),
  );
  levels.forEach((splits, level) => {
    const width = shape[level + 1]!;
    const inner = newIntegers(splits.at(-1)!);
    eachElement(splits, (at, row, column) => {
      inner[at] = places[row]! >= 0 && column < width ? places[row]! * width + column : -1;
    });
    places = inner;
  });
  const sources = newIntegers(...shape.slice(0, levels.length + 1)).fill(count);
  places.forEach((place, at) => {
    if (place >= 0) sources[place] = at;
  });
  return takeRows(all, sources).alias(shape);
}

export const raggedKernels: Kernel[] = [
  kernel(
    'RaggedGather',
    {paramsNestedSplits: several(INT), paramsDenseValues: ANY, indices: INT},
    ({paramsNestedSplits, paramsDenseValues, indices}) =>
      gather(paramsNestedSplits, paramsDenseValues, indices),
  ),
  kernel(
    'RaggedRange',
    {starts: NUMERIC, limits: sameAs('starts', NUMERIC), deltas: sameAs('starts', NUMERIC)},
    ({starts, limits, deltas}) => range(starts, limits, deltas),
  ),
  kernel(
    'RaggedTensorToTensor',
    {shape: INT, values: ANY, defaultValue: sameAs('values'), rowPartitionTensors: several(INT)},
    ({shape, values, defaultValue, rowPartitionTensors}, attrs: RaggedTensorToTensorAttrs) => {
      if (values.rank === 0) throw new Error('values must have at least one axis.');
      const types = listOf(
        attrs.rowPartitionTypes,
        'rowPartitionTypes',
        rowPartitionTensors.length,
      );
      const levels = levelsOf(rowPartitionTensors, types, values.shape[0]!);
      const dense = denseShapeOf(shape, levels, values);
      return moved([values, defaultValue], (x, fallback) => toDense(dense, levels, x, fallback));
    },
  ),
];
