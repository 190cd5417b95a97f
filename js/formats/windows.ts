// Windows of one to three spatial axes, on channels-last tensors. The C ABI takes two or three.
import * as abi from '../generated/abi';
import type {Operand} from '../native/operand';
import {window, type WindowPointer} from '../native/window';
import {add, fail, filled} from './tensors';

export interface Window {
  readonly strides: readonly number[];
  readonly dilations: readonly number[];
  /** A count before and a count after for each spatial axis, or TensorFlow's names. */
  readonly pads: readonly (readonly number[])[] | 'same' | 'valid';
}

function pointerOf({strides, dilations, pads}: Window, sizes: readonly number[]): WindowPointer {
  const count = strides.length;
  if (count < 1 || count > 3) fail(`a window has ${count} axes, but must have 1 to 3.`);
  const lift = <T>(list: readonly T[], first: T) => (count === 1 ? [first, ...list] : [...list]);
  const pad = typeof pads === 'string' ? pads : [[0, 0], ...lift(pads, [0, 0]), [0, 0]];
  const attrs = {
    filterSize: lift(sizes, 1),
    strides: lift(strides, 1),
    dilations: lift(dilations, 1),
    pad,
  };
  return window(attrs, count === 3 ? 3 : 2);
}

const liftShape = (shape: readonly number[], at: number): number[] =>
  shape.length === 3 ? [...shape.slice(0, at), 1, ...shape.slice(at)] : [...shape];
const lifted = (x: Operand, at = 1): Operand => x.alias(liftShape(x.shape, at));
const lowered = (y: Operand, rank: number): Operand =>
  rank === 3 ? y.alias([y.shape[0], y.shape[2], y.shape[3]]) : y;

export const biased = (y: Operand, bias: Operand | undefined): Operand => (bias ? add(y, bias) : y);

/** `filter` is [...window, input channels / groups, output channels]. */
export function convolve(x: Operand, filter: Operand, moving: Window, groups: number): Operand {
  const pointer = pointerOf(moving, filter.shape.slice(0, -2));
  return lowered(abi.groupedConv(lifted(x), lifted(filter, 0), groups, pointer), x.rank);
}

/** The integer sums of a packed filter of `shape`, with one or two spatial axes. */
export function convolveBytes(
  x: Operand,
  zero: Operand,
  packed: Operand,
  shape: readonly number[],
  moving: Window,
): Operand {
  const pointer = pointerOf(moving, shape.slice(0, -2));
  return lowered(abi.byteConv2d(lifted(x), zero, packed, liftShape(shape, 0), pointer), x.rank);
}

/** The transposed convolution. `filter` is [...window, output channels / groups, input channels]. */
export function spread(
  x: Operand,
  filter: Operand,
  moving: Window,
  groups: number,
  shape: readonly number[],
): Operand {
  const pointer = pointerOf(moving, filter.shape.slice(0, -2));
  const y = abi.groupedConvBackpropInput(
    lifted(x),
    lifted(filter, 0),
    groups,
    liftShape(shape, 1),
    pointer,
  );
  return lowered(y, x.rank);
}

export function pool(
  op: typeof abi.maxPool,
  x: Operand,
  sizes: readonly number[],
  moving: Window,
): Operand {
  return lowered(op(lifted(x), pointerOf(moving, sizes)), x.rank);
}

/** How far a window reaches, from its first tap to past its last. */
export const extentOf = (size: number, dilation: number): number => (size - 1) * dilation + 1;

/**
 * A transposed convolution whose result has `sizes`, and starts `befores` into the full one. Either
 * may reach beyond that, where there are zeros.
 */
export function spreadAt(
  x: Operand,
  filter: Operand,
  {strides, dilations}: Omit<Window, 'pads'>,
  groups: number,
  befores: readonly number[],
  sizes: readonly number[],
): Operand {
  const cuts = sizes.map((size, i) => {
    const full = strides[i] * (x.shape[i + 1] - 1) + extentOf(filter.shape[i], dilations[i]);
    const after = full - befores[i] - size;
    // The forward op drops less than a stride at its end anyway.
    return {after, zeros: [Math.max(-befores[i], 0), after > -strides[i] ? 0 : -after]};
  });
  const pads = cuts.map(({after}, i) => [Math.max(befores[i], 0), Math.max(after, 0)]);
  const inner = sizes.map((size, i) => size - cuts[i].zeros[0] - cuts[i].zeros[1]);
  const shape = [x.shape[0], ...inner, filter.shape[filter.rank - 2] * groups];
  const y = spread(x, filter, {strides, dilations, pads}, groups, shape);
  return abi.pad(y, [...filled(2, 0), ...cuts.flatMap(({zeros}) => zeros), 0, 0], 0);
}
