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
  listOf,
  pairsOf,
  requireShape,
  show,
  withinLimits,
} from './attributes';
import {bytesOf, numberOf} from './creation';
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

const REPEATS_EDGE = {reflect: false, symmetric: true};
const LAYOUTS = {NHWC: abi.CHANNELS_LAST, NCHW: abi.CHANNELS_FIRST};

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
  movingKernel('DepthToSpace', {x: ANY}, ({x}, {blockSize, dataFormat}: DepthToSpaceAttrs) =>
    abi.depthToSpace(
      x,
      atLeast(blockSize, 1, 'blockSize'),
      choice(LAYOUTS, dataFormat ?? 'NHWC', 'dataFormat'),
      false,
    ),
  ),
  movingKernel('SpaceToBatchND', {x: ANY}, ({x}, {blockShape, paddings}: SpaceToBatchNDAttrs) =>
    abi.spaceToBatch(
      x,
      listOf(blockShape, 'blockShape'),
      pairsOf(paddings, 'paddings', blockShape.length),
    ),
  ),
  movingKernel('BatchToSpaceND', {x: ANY}, ({x}, {blockShape, crops}: BatchToSpaceNDAttrs) =>
    abi.batchToSpace(
      x,
      listOf(blockShape, 'blockShape'),
      pairsOf(crops, 'crops', blockShape.length),
    ),
  ),
  joiningKernel('Concat', (parts, {axis}: ConcatAttrs) => concat(parts, axis ?? 0)),
  joiningKernel('Pack', (parts, {axis}: PackAttrs) => pack(parts, axis ?? 0)),
];
