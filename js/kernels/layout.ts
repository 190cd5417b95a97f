// Kernels that reshape, rearrange, join and pad.
import type {
  BatchToSpaceNDAttrs,
  ConcatAttrs,
  DepthToSpaceAttrs,
  ExpandDimsAttrs,
  MirrorPadAttrs,
  PackAttrs,
  PadV2Attrs,
  ReshapeAttrs,
  SpaceToBatchNDAttrs,
  TileAttrs,
  TransposeAttrs,
} from '@tensorflow/tfjs-core';

import {ANY} from '../dtypes';
import * as abi from '../generated/abi';
import {type Kernel, kernel} from '../kernel';
import type {Operand} from '../native/operand';
import {
  atLeast,
  axisOf,
  choice,
  filled,
  listOf,
  pairsOf,
  product,
  requireRank,
  requireShape,
  show,
  withinLimits,
} from './attributes';
import {bytesOf, numberOf} from './creation';
import {box} from './slicing';
import {joiningKernel, movingKernel, StringPool} from './string-pool';

function reshape(x: Operand, requested: number[]): Operand {
  const shape = listOf(requested, 'shape').slice();
  let known = 1;
  let open = -1;
  for (let axis = 0; axis < shape.length; axis++) {
    if (shape[axis] === -1 && open < 0) open = axis;
    else known *= atLeast(shape[axis], 0, 'a size other than the one -1');
  }
  const {size} = x;
  if (open < 0 ? known !== size : size % known !== 0) {
    throw new Error(
      `the shapes ${show(x.shape)} and ${show(shape)} must have the same number of elements.`,
    );
  }
  if (open >= 0) shape[open] = size / known;
  return x.alias(withinLimits(shape, 1));
}

function expandDims(x: Operand, axis: number): Operand {
  const shape = x.shape.slice();
  shape.splice(axisOf(axis, x.rank + 1), 0, 1);
  return x.alias(withinLimits(shape, 1));
}

function concat(parts: Operand[], axis: number): Operand {
  return abi.concat(parts, axisOf(axis, parts[0]!.rank));
}

function pack(parts: Operand[], axis: number): Operand {
  for (const part of parts) requireShape(part, 'an input', parts[0]!.shape);
  return concat(
    parts.map((part) => expandDims(part, axis)),
    axis,
  );
}

function pad(x: Operand, {paddings, constantValue}: PadV2Attrs): Operand {
  const pads = pairsOf(paddings, 'paddings', x.rank);
  if (x.dtype !== 'string') return abi.pad(x, pads, numberOf(constantValue ?? 0, 'constantValue'));
  const pool = new StringPool();
  const margin = pool.add(bytesOf(constantValue || '', 'constantValue'));
  return pool.decode(abi.pad(pool.encode(x), pads, margin));
}

/** Splits the axes of `x` into `split`, puts those in `order`, and merges them into `shape`. */
const rearrange = (x: Operand, split: number[], order: number[], shape: number[]) =>
  abi.transpose(x.alias(split), order).alias(withinLimits(shape, 1));

function depthToSpace(x: Operand, {blockSize, dataFormat}: DepthToSpaceAttrs): Operand {
  requireRank(x, 'x', 4);
  const block = atLeast(blockSize, 1, 'blockSize');
  const channelsFirst = choice({NHWC: false, NCHW: true}, dataFormat ?? 'NHWC', 'dataFormat');
  const [n, a, b, c] = x.shape as [number, number, number, number];
  const depth = (channelsFirst ? a : c) / block ** 2;
  if (!Number.isInteger(depth)) {
    throw new Error(`the channels of ${show(x.shape)} must be divisible by ${block ** 2}.`);
  }
  return channelsFirst
    ? rearrange(
        x,
        [n, block, block, depth, b, c],
        [0, 3, 4, 1, 5, 2],
        [n, depth, b * block, c * block],
      )
    : rearrange(
        x,
        [n, a, b, block, block, depth],
        [0, 1, 3, 2, 4, 5],
        [n, a * block, b * block, depth],
      );
}

function blocksOf(x: Operand, blockShape: number[]): number[] {
  const blocks = listOf(blockShape, 'blockShape').map((size) => atLeast(size, 1, 'blockShape'));
  if (blocks.length < x.rank) return blocks;
  throw new Error(`x is ${show(x.shape)}, but must have more axes than blockShape has entries.`);
}

function spaceToBatch(x: Operand, {blockShape, paddings}: SpaceToBatchNDAttrs): Operand {
  const blocks = blocksOf(x, blockShape);
  const rest = x.shape.slice(blocks.length + 1);
  const pads = pairsOf(paddings, 'paddings', blocks.length);
  const padded = abi.pad(x, [0, 0, ...pads, ...filled(2 * rest.length, 0)], 0);
  const counts = blocks.map((block, i) => padded.shape[i + 1]! / block);
  if (!counts.every(Number.isInteger)) {
    throw new Error(`the padded shape ${show(padded.shape)} must be divisible by ${show(blocks)}.`);
  }
  const batch = x.shape[0]!;
  return rearrange(
    padded,
    [batch, ...blocks.flatMap((block, i) => [counts[i]!, block]), product(rest)],
    [
      ...blocks.map((_, i) => 2 * i + 2),
      0,
      ...blocks.map((_, i) => 2 * i + 1),
      2 * blocks.length + 1,
    ],
    [batch * product(blocks), ...counts, ...rest],
  );
}

function batchToSpace(x: Operand, {blockShape, crops}: BatchToSpaceNDAttrs): Operand {
  const blocks = blocksOf(x, blockShape);
  const axes = blocks.length;
  const cuts = pairsOf(crops, 'crops', axes);
  const batch = x.shape[0]! / product(blocks);
  if (!Number.isInteger(batch)) {
    throw new Error(`the batch of ${show(x.shape)} must be divisible by ${product(blocks)}.`);
  }
  const counts = x.shape.slice(1, axes + 1);
  const rest = x.shape.slice(axes + 1);
  const space = counts.map((count, i) => count * blocks[i]!);
  const whole = rearrange(
    x,
    [...blocks, batch, ...counts, product(rest)],
    [axes, ...blocks.flatMap((_, i) => [axes + 1 + i, i]), 2 * axes + 1],
    [batch, ...space, ...rest],
  );
  return box(
    whole,
    [0, ...space.map((_, i) => cuts[2 * i]!), ...filled(rest.length, 0)],
    [batch, ...space.map((size, i) => size - cuts[2 * i]! - cuts[2 * i + 1]!), ...rest],
  );
}

const REPEATS_EDGE = {reflect: false, symmetric: true};

export const layoutKernels: Kernel[] = [
  kernel('Identity', {x: ANY}, ({x}) => x),
  kernel('Reshape', {x: ANY}, ({x}, {shape}: ReshapeAttrs) => reshape(x, shape)),
  kernel('ExpandDims', {input: ANY}, ({input}, {dim}: ExpandDimsAttrs) => expandDims(input, dim)),
  kernel('PadV2', {x: ANY}, ({x}, attrs: PadV2Attrs) => pad(x, attrs)),
  movingKernel('MirrorPad', {x: ANY}, ({x}, {paddings, mode}: MirrorPadAttrs) =>
    abi.mirrorPad(x, pairsOf(paddings, 'paddings', x.rank), choice(REPEATS_EDGE, mode, 'mode')),
  ),
  movingKernel('Transpose', {x: ANY}, ({x}, {perm}: TransposeAttrs) => abi.transpose(x, perm)),
  movingKernel('Tile', {x: ANY}, ({x}, {reps}: TileAttrs) => abi.tile(x, reps)),
  movingKernel('DepthToSpace', {x: ANY}, ({x}, attrs: DepthToSpaceAttrs) => depthToSpace(x, attrs)),
  movingKernel('SpaceToBatchND', {x: ANY}, ({x}, attrs: SpaceToBatchNDAttrs) =>
    spaceToBatch(x, attrs),
  ),
  movingKernel('BatchToSpaceND', {x: ANY}, ({x}, attrs: BatchToSpaceNDAttrs) =>
    batchToSpace(x, attrs),
  ),
  joiningKernel('Concat', (parts, {axis}: ConcatAttrs) => concat(parts, axis ?? 0)),
  joiningKernel('Pack', (parts, {axis}: PackAttrs) => pack(parts, axis ?? 0)),
];
