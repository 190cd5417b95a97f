// Checks for the attributes that the shim computes with before the C ABI sees them.
import {MAX_RANK, MAX_TENSOR_BYTES} from '../generated/abi';
import {integer} from '../native/arguments';
import type {Operand} from '../native/operand';

export const show = (shape: ArrayLike<number>): string => `[${Array.from(shape).join()}]`;

export function product(sizes: Iterable<number>): number {
  let result = 1;
  for (const size of sizes) result *= size;
  return result;
}

export const filled = (length: number, value: number): number[] =>
  new Array<number>(length).fill(value);

export function atLeast(value: unknown, least: number, name: string): number {
  if (integer(value, name) >= least) return value as number;
  throw new Error(`${name} must be at least ${least}, but got ${String(value)}.`);
}

/** Converted graphs pass some lists as typed arrays. */
export function listOf<T>(list: ArrayLike<T>, name: string, length?: number): readonly T[] {
  if (!Array.isArray(list) && !ArrayBuffer.isView(list)) {
    throw new Error(`${name} must be a list, but got ${JSON.stringify(list)}.`);
  }
  if (length !== undefined && list.length !== length) {
    throw new Error(`${name} must have ${length} entries, but has ${list.length}.`);
  }
  return Array.isArray(list) ? (list as T[]) : Array.from(list);
}

/** Flattens a pair of counts for each of `axes` axes. */
export function pairsOf(pairs: readonly ArrayLike<number>[], name: string, axes: number): number[] {
  const flat: number[] = [];
  for (const pair of listOf(pairs, name, axes)) {
    for (const count of listOf(pair, `a pair of ${name}`, 2)) flat.push(atLeast(count, 0, name));
  }
  return flat;
}

/** A negative axis counts from the end. */
export function axisOf(axis: unknown, rank: number): number {
  const index = integer(axis, 'axis');
  if (index < -rank || index >= rank) {
    throw new Error(`axis must be in range [-${rank}, ${rank}), but got ${index}.`);
  }
  return index < 0 ? index + rank : index;
}

/** One axis, a list of them, or none given, which means all. */
export function axesOf(axes: number | readonly number[] | undefined, {shape}: Operand): number[] {
  if (axes == null) return shape.map((_, axis) => axis);
  if (typeof axes === 'number') return [axisOf(axes, shape.length)];
  return listOf(axes, 'axis').map((axis) => axisOf(axis, shape.length));
}

/** The code that `table` has for `key`. */
export function choice<T>(table: Readonly<Record<string, T>>, key: string, name: string): T {
  if (typeof key === 'string' && Object.hasOwn(table, key)) return table[key]!;
  throw new Error(`${name} must be ${Object.keys(table).join(' or ')}, but got ${key}.`);
}

export function requireRank(x: Operand, name: string, rank: number): void {
  if (x.rank !== rank) throw new Error(`${name} is ${show(x.shape)}, but must have rank ${rank}.`);
}

export function requireShape(x: Operand, name: string, shape: readonly number[]): void {
  if (x.rank !== shape.length || x.shape.some((size, axis) => size !== shape[axis])) {
    throw new Error(`${name} is ${show(x.shape)}, but must have the shape ${show(shape)}.`);
  }
}

/** Applies the C ABI's limits to a shape that does not cross it yet. */
export function withinLimits(shape: number[], elementBytes = 4): number[] {
  if (shape.length > MAX_RANK) {
    throw new Error(`rank ${shape.length} is above the limit of ${MAX_RANK} axes.`);
  }
  let bytes = elementBytes;
  for (const size of shape) bytes *= size || 1;
  if (!(bytes <= MAX_TENSOR_BYTES)) {
    throw new Error(
      `the shape ${show(shape)} is above the limit of ${MAX_TENSOR_BYTES} bytes for one tensor.`,
    );
  }
  return shape;
}
