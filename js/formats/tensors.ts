// The C ABI in the terms that both formats use: negative axes, plain numbers as operands, and short
// lists of integers, such as shapes, which are worked on here so that nothing has to be computed.
import type {DataType, TypedArray} from '@tensorflow/tfjs-core';

import * as abi from '../generated/abi';
import {bridge} from '../native/context';
import {MOST_HOST_VALUES, Operand} from '../native/operand';

export type Term = Operand | number;

export const product = (sizes: readonly number[]): number => sizes.reduce((a, b) => a * b, 1);
export const upTo = (count: number): number[] => filled(count, 0).map((_, i) => i);

export function filled(count: number, value: number): number[] {
  if (!(count >= 0 && count <= 2 ** 24)) fail(`a list cannot have ${count} entries.`);
  return Array<number>(count).fill(value);
}

export function fail(message: string): never {
  throw new Error(message);
}

/** The elements, computed if need be. A plan that reads an input's cannot be replayed. */
export function numbersOf(x: Operand): number[] {
  // Several times as fast as Array.from, and shape arithmetic is much of recording a model.
  const [values, numbers] = [bridge.read(x) as TypedArray, [] as number[]];
  for (let i = 0; i < values.length; i++) numbers.push(values[i]);
  return numbers;
}

export function numberOf(x: Operand): number {
  return x.size === 1 ? numbersOf(x)[0] : fail(`expected one number, but got [${x.shape.join()}].`);
}

/** The elements of a list of int32, if they are at hand. */
function listed(x: Operand): Int32Array | undefined {
  const {values} = x.base ?? x;
  return x.dtype === 'int32' && x.rank <= 1 ? (values as Int32Array | undefined) : undefined;
}

export function tensorOf(
  values: readonly number[],
  dtype: DataType,
  shape = [values.length],
): Operand {
  const List = dtype === 'float32' ? Float32Array : dtype === 'bool' ? Uint8Array : Int32Array;
  return Operand.of(new List(values), shape, dtype);
}

export const integers = (values: readonly number[], shape?: number[]) =>
  tensorOf(values, 'int32', shape);

const operandOf = (x: Term, like: Term): Operand =>
  typeof x === 'number' ? tensorOf([x], (like as Operand).dtype, []) : x;

const ON_LISTS: Record<number, ((a: number, b: number) => number) | undefined> = {
  [abi.BINARY_ADD]: (a, b) => a + b,
  [abi.BINARY_SUB]: (a, b) => a - b,
  [abi.BINARY_MUL]: (a, b) => a * b,
  [abi.BINARY_DIV]: (a, b) => (b === 0 ? 0 : Math.trunc(a / b)),
};

export const binary =
  (op: number) =>
  (left: Term, right: Term): Operand => {
    const [a, b] = [operandOf(left, right), operandOf(right, left)];
    const [first, second, apply] = [listed(a), listed(b), ON_LISTS[op]];
    const {shape, size} = a.size === 1 && b.rank > 0 ? b : a;
    if (!first || !second || !apply || (b.size !== 1 && b.size !== size))
      return abi.binary(op, a, b);
    const values = upTo(size).map((i) => apply(first[i % a.size], second[i % b.size]));
    if (values.some((value) => (value | 0) !== value)) fail('an integer is beyond int32.');
    return integers(values, shape);
  };

export const unary = (op: number) => (x: Operand) => abi.unary(op, x);

export const add = /* @__PURE__ */ binary(abi.BINARY_ADD);
export const sub = /* @__PURE__ */ binary(abi.BINARY_SUB);
export const mul = /* @__PURE__ */ binary(abi.BINARY_MUL);
export const div = /* @__PURE__ */ binary(abi.BINARY_DIV);
export const min = /* @__PURE__ */ binary(abi.BINARY_MINIMUM);
export const max = /* @__PURE__ */ binary(abi.BINARY_MAXIMUM);
export const less = /* @__PURE__ */ binary(abi.BINARY_LESS);
export const lessEqual = /* @__PURE__ */ binary(abi.BINARY_LESS_EQUAL);
export const clamp = (x: Operand, low: Term, high: Term) => min(max(x, low), high);

/** The comparisons of the C ABI take no bool. */
export const compare = (op: number) => (a: Operand, b: Term) =>
  a.dtype === 'bool'
    ? binary(op)(cast(a, 'int32'), cast(operandOf(b, a), 'int32'))
    : binary(op)(a, b);

export const select = (condition: Operand, a: Term, b: Term): Operand =>
  abi.select(condition, operandOf(a, b), operandOf(b, a));

export const cast = (x: Operand, dtype: DataType) => (x.dtype === dtype ? x : abi.cast(x, dtype));

/** A function of floats, which gives integers for integers. */
export const inFloat = (x: Operand, apply: (x: Operand) => Operand): Operand =>
  cast(apply(cast(x, 'float32')), x.dtype);

export function axisOf(axis: number, rank: number): number {
  if (!(axis >= -rank && axis < rank)) fail(`axis ${axis} is out of range for rank ${rank}.`);
  return axis < 0 ? axis + rank : axis;
}

/** One size may be -1. */
export function reshape(x: Operand, shape: readonly number[]): Operand {
  const open = shape.indexOf(-1);
  const sizes = shape.map((size, i) => (i === open ? x.size / -product(shape) : size));
  if (product(sizes) !== x.size || !sizes.every((size) => size >= 0 && Number.isInteger(size))) {
    fail(`[${x.shape.join()}] cannot take the shape [${shape.join()}].`);
  }
  return x.alias(sizes.map(Math.abs));
}

/** Without `axes`, it drops all of size 1. */
export function squeeze(x: Operand, axes?: readonly number[]): Operand {
  const dropped = axes?.map((axis) => axisOf(axis, x.rank));
  if (dropped?.some((axis) => x.shape[axis] !== 1)) {
    fail(`the axes [${dropped.join()}] of [${x.shape.join()}] are not all of size 1.`);
  }
  return x.alias(x.shape.filter((size, axis) => (dropped ? !dropped.includes(axis) : size !== 1)));
}

export function unsqueeze(x: Operand, axes: readonly number[]): Operand {
  const rank = x.rank + axes.length;
  const added = axes.map((axis) => axisOf(axis, rank));
  let next = 0;
  return reshape(
    x,
    upTo(rank).map((axis) => (added.includes(axis) ? 1 : x.shape[next++])),
  );
}

/** A vector, shaped to broadcast along one axis of a tensor of `rank`. */
export const along = (vector: Operand, axis: number, rank: number): Operand =>
  reshape(
    vector,
    vector.size === 1 ? [] : [vector.size, ...filled(rank - 1 - axisOf(axis, rank), 1)],
  );

export function moveAxis(x: Operand, from: number, to: number): Operand {
  const order = upTo(x.rank);
  order.splice(axisOf(to, x.rank), 0, ...order.splice(axisOf(from, x.rank), 1));
  return abi.transpose(x, order);
}

/** Applies an op of the last axis along another. */
export const alongLast = (x: Operand, axis: number, apply: (x: Operand) => Operand): Operand =>
  moveAxis(apply(moveAxis(x, axis, -1)), -1, axis);

export function slice(
  x: Operand,
  begin: number[],
  size: number[],
  step = filled(x.rank, 1),
): Operand {
  const list = listed(x);
  const isWithin =
    list && x.rank === 1 && begin[0] >= 0 && size[0] >= 0 && begin[0] + size[0] <= x.size;
  if (isWithin && step[0] === 1)
    return Operand.of(list.slice(begin[0], begin[0] + size[0]), size, 'int32');
  return abi.slice(x, begin, size, step);
}

export function sliceAxis(
  x: Operand,
  axis: number,
  first: number,
  count: number,
  step = 1,
): Operand {
  const at = axisOf(axis, x.rank);
  const put = (list: number[], value: number) => list.map((other, i) => (i === at ? value : other));
  return slice(x, put(filled(x.rank, 0), first), put(x.shape, count), put(filled(x.rank, 1), step));
}

export function reverse(x: Operand, axis: number): Operand {
  const size = x.shape[axisOf(axis, x.rank)];
  return size < 2 ? x : sliceAxis(x, axis, size - 1, size, -1);
}

export function split(x: Operand, axis: number, sizes: readonly number[]): Operand[] {
  const length = x.shape[axisOf(axis, x.rank)];
  if (sizes.reduce((a, b) => a + b, 0) !== length)
    fail(`parts of [${sizes.join()}] do not make ${length}.`);
  let end = 0;
  return sizes.map((size) => sliceAxis(x, axis, (end += size) - size, size));
}

export function concat(parts: Operand[], axis: number): Operand {
  const at = axisOf(axis, parts[0].rank);
  const values = parts.every((part) => part.rank === 1 && listed(part)) && parts.flatMap(numbersOf);
  return values && values.length <= MOST_HOST_VALUES ? integers(values) : abi.concat(parts, at);
}

export const stack = (parts: Operand[], axis: number): Operand =>
  concat(
    parts.map((part) => unsqueeze(part, [axis])),
    axis,
  );

export function broadcastTo(x: Operand, shape: readonly number[]): Operand {
  const rank = Math.max(x.rank, shape.length);
  const [from, to] = [x.shape, shape].map((sizes) => [...filled(rank - sizes.length, 1), ...sizes]);
  if (from.some((size, i) => size !== 1 && to[i] !== 1 && size !== to[i])) {
    fail(`[${x.shape.join()}] does not broadcast to [${shape.join()}].`);
  }
  return abi.tile(
    x.alias(from),
    from.map((size, i) => (size === 1 ? to[i] : 1)),
  );
}

/** Indices of which the negative ones count from the end. */
export function wrapped(indices: Operand, size: Term): Operand {
  const {values} = indices.base ?? indices;
  if (values === undefined || typeof size !== 'number') {
    return select(less(indices, 0), add(indices, size), indices);
  }
  return tensorOf(
    numbersOf(indices).map((i) => (i < 0 ? i + size : i)),
    indices.dtype,
    indices.shape,
  );
}

export function gather(x: Operand, indices: Operand, axis: number, batchAxes = 0): Operand {
  const at = axisOf(axis, x.rank);
  const [list, picks] = [listed(x), listed(indices)];
  if (!list || !picks?.every((i) => i >= 0 && i < list.length))
    return abi.gather(x, indices, at, batchAxes);
  return integers(
    Array.from(picks, (i) => list[i]),
    indices.shape,
  );
}

/** Without `axes`, it reduces all. */
export const reduce = (
  op: number,
  x: Operand,
  axes: readonly number[] | undefined,
  keep: boolean,
) => abi.reduce(op, x, axes?.map((axis) => axisOf(axis, x.rank)) ?? upTo(x.rank), keep);

/** 0, 1, 2 and so on along one axis of a tensor of `rank`. */
export const counting = (count: number, axis: number, rank: number): Operand =>
  abi.range('int32', 0, 1, count).alias([count, ...filled(rank - 1 - axisOf(axis, rank), 1)]);
