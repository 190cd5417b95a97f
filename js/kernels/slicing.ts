// Kernels that take regular parts of a tensor. Each result is a view.
import type {
  ReverseAttrs,
  SliceAttrs,
  SplitVAttrs,
  StridedSliceAttrs,
  UnpackAttrs,
} from '@tensorflow/tfjs-core';

import {ANY} from '../dtypes';
import * as abi from '../generated/abi';
import type {Kernel} from '../kernel';
import {integer} from '../native/arguments';
import type {Operand} from '../native/operand';
import {atLeast, axesOf, axisOf, filled, listOf, requireRank, show} from './attributes';
import {movingKernel} from './string-pool';

/** Every part is an object on the JavaScript heap, however few elements it has. */
const MAX_PARTS = 2 ** 20;

const box = (x: Operand, begin: number[], size: number[]): Operand =>
  abi.slice(x, begin, size, filled(x.rank, 1));

function slice(x: Operand, {begin, size}: SliceAttrs): Operand {
  const firsts = typeof begin === 'number' ? [begin] : [...listOf(begin, 'begin')];
  const sizes = typeof size === 'number' ? [size] : [...listOf(size ?? [], 'size')];
  x.shape.forEach((length, axis) => {
    const first = integer((firsts[axis] ??= 0), 'begin');
    if (first < 0) throw new Error('slice() does not support negative begin indexing.');
    if ((sizes[axis] ?? -1) === -1) sizes[axis] = length - first;
    if (first > length) throw new Error(`the slice begins outside the shape ${show(x.shape)}.`);
  });
  return box(x, firsts, sizes);
}

/** A bound may lie anywhere, as converted graphs use the largest int64. */
const saturated = (bound: number): number =>
  typeof bound === 'number' && Math.abs(bound) >= 2 ** 31
    ? Math.sign(bound) * (2 ** 31 - 1)
    : bound;

/** An entry that a mask overrides may hold anything, such as the null of an open bound. */
const unlessMasked = (entries: readonly number[], mask: number): number[] =>
  Array.from(entries, (entry, i) => (mask & (1 << i) ? 1 : entry));

function stridedSlice(x: Operand, attrs: StridedSliceAttrs): Operand {
  const maskOf = (name: keyof StridedSliceAttrs) => integer(attrs[name] ?? 0, name);
  const [fromStart, toEnd, shrunk] = [
    maskOf('beginMask'),
    maskOf('endMask'),
    maskOf('shrinkAxisMask'),
  ];
  const [ellipsis, added] = [maskOf('ellipsisMask'), maskOf('newAxisMask')];
  const begin = listOf(attrs.begin, 'begin').map(saturated);
  const end = listOf(attrs.end, 'end').map(saturated);
  const strides = listOf(attrs.strides ?? filled(begin.length, 1), 'strides');
  return abi.stridedSlice(
    x,
    unlessMasked(begin, ellipsis | added | (fromStart & ~shrunk)),
    unlessMasked(end, ellipsis | added | shrunk | toEnd),
    unlessMasked(strides, ellipsis | added),
    fromStart,
    toEnd,
    ellipsis,
    added,
    shrunk,
  );
}

function reverse(x: Operand, axes: number[]): Operand {
  const begin = filled(x.rank, 0);
  const steps = filled(x.rank, 1);
  for (const axis of axes) {
    begin[axis] = x.shape[axis]! - 1;
    steps[axis] = -1;
  }
  return abi.slice(x, begin, x.shape, steps);
}

function equalParts(count: number, size: number): number[] {
  if (count <= MAX_PARTS) return filled(count, size);
  throw new Error(`${count} parts are above the limit of ${MAX_PARTS}.`);
}

function partSizes(length: number, parts: number | number[]): number[] {
  if (typeof parts === 'number') {
    if (length % atLeast(parts, 1, 'the number of splits') === 0)
      return equalParts(parts, length / parts);
    throw new Error(`${parts} splits must evenly divide the axis of ${length}.`);
  }
  const sizes = listOf(parts, 'numOrSizeSplits').map((size) => atLeast(size, -1, 'a size'));
  const known = sizes.reduce((sum, size) => sum + Math.max(size, 0), 0);
  const open = sizes.indexOf(-1);
  if (open !== sizes.lastIndexOf(-1)) throw new Error('only one size may be -1.');
  if (open < 0 ? known !== length : known > length) {
    throw new Error(`the sizes ${show(sizes)} must add up to the axis of ${length}.`);
  }
  if (open >= 0) sizes[open] = length - known;
  return sizes;
}

function split(x: Operand, axis: number, sizes: number[]): Operand[] {
  const begin = filled(x.rank, 0);
  const shape = x.shape.slice();
  return sizes.map((size) => {
    shape[axis] = size;
    const part = box(x, begin, shape);
    begin[axis]! += size;
    return part;
  });
}

export const slicingKernels: Kernel[] = [
  movingKernel('Slice', {x: ANY}, ({x}, attrs: SliceAttrs) => slice(x, attrs)),
  movingKernel('StridedSlice', {x: ANY}, ({x}, attrs: StridedSliceAttrs) => stridedSlice(x, attrs)),
  movingKernel('Reverse', {x: ANY}, ({x}, {dims}: ReverseAttrs) => reverse(x, axesOf(dims, x))),
  movingKernel('FlipLeftRight', {image: ANY}, ({image}) => {
    requireRank(image, 'image', 4);
    return reverse(image, [2]);
  }),
  movingKernel('SplitV', {x: ANY}, ({x}, attrs: SplitVAttrs) => {
    const axis = axisOf(attrs.axis ?? 0, x.rank);
    return split(x, axis, partSizes(x.shape[axis]!, attrs.numOrSizeSplits));
  }),
  movingKernel('Unpack', {value: ANY}, ({value}, attrs: UnpackAttrs) => {
    const axis = axisOf(attrs.axis ?? 0, value.rank);
    const shape = value.shape.filter((_, other) => other !== axis);
    return split(value, axis, equalParts(value.shape[axis]!, 1)).map((part) => part.alias(shape));
  }),
];
