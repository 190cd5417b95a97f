import * as abi from '../../../generated/abi';
import type {Operand} from '../../../native/operand';
import {range, spaceToDepth} from '../../composites';
import {
  axisOf,
  broadcastTo,
  concat,
  fail,
  filled,
  integers,
  numberOf,
  numbersOf,
  reshape,
  reverse,
  slice,
  split,
  squeeze,
  stack,
  unsqueeze,
} from '../../tensors';
import type {Node, Op} from '../node';
import {activationOf} from './elementwise';

/** For an op whose inputs after the first are lists of integers. */
const moving = (
  count: number,
  define: (node: Node) => (x: Operand, ...lists: number[][]) => Operand | Operand[],
  most = count,
): Op => [
  count,
  most,
  (node) => {
    const apply = define(node);
    return ([x, ...lists]) => apply(x, ...lists.filter(Boolean).map(numbersOf));
  },
  'moves',
];

function evenly(x: Operand, axis: number, count: number): Operand[] {
  return split(x, axis, filled(count, x.shape[axisOf(axis, x.rank)] / count));
}

/** The options state it too, but a file may have no other count. */
function countOf({options, outputTypes: {length}}: Node): number {
  return options.int(0) === length
    ? length
    : fail(`it is damaged: an op has ${length} outputs, but states ${options.int(0)}.`);
}

const masksOf = (options: Node['options']) => [0, 1, 2, 3, 4].map((field) => options.int(field));

export const layoutOps: Record<string, Op> = {
  SHAPE: [
    1,
    1,
    () =>
      ([x]) =>
        integers(x.shape),
  ],
  RANK: [
    1,
    1,
    () =>
      ([x]) =>
        integers([x.rank], []),
  ],
  RESHAPE: [
    1,
    2,
    ({options}) => {
      // Old converters wrote [0] for a scalar.
      const fixed = options.ints(0).join() === '0' ? [] : options.ints(0);
      return ([x, shape]) =>
        reshape(x, shape?.rank === 1 && shape.dtype === 'int32' ? numbersOf(shape) : fixed);
    },
    'moves',
  ],
  SQUEEZE: moving(1, ({options}) => {
    const axes = options.ints(0);
    return (x) => squeeze(x, axes.length > 0 ? axes : undefined);
  }),
  EXPAND_DIMS: moving(2, () => unsqueeze),
  TRANSPOSE: moving(
    2,
    () => (x, order) =>
      abi.transpose(
        x,
        order.map((axis) => axisOf(axis, x.rank)),
      ),
  ),
  CONCATENATION: [
    1,
    Infinity,
    (node) => {
      const [axis, activate] = [node.options.int(0), activationOf(node, 1)];
      return (parts) => activate(concat(parts, axis));
    },
    'moves',
  ],
  PACK: [
    1,
    Infinity,
    ({options}) => {
      const axis = options.int(1);
      return (parts) => stack(parts, axis);
    },
    'moves',
  ],
  UNPACK: moving(1, (node) => {
    const [count, axis] = [countOf(node), node.options.int(1)];
    return (x) => evenly(x, axis, count).map((part) => squeeze(part, [axis]));
  }),
  SPLIT: [
    2,
    2,
    (node) => {
      const count = countOf(node);
      return ([axis, x]) => evenly(x, numberOf(axis), count);
    },
    'moves',
  ],
  SPLIT_V: moving(3, () => (x, sizes, [axis]) => {
    const rest = sizes.reduce(
      (left, size) => left - Math.max(size, 0),
      x.shape[axisOf(axis, x.rank)],
    );
    return split(
      x,
      axis,
      sizes.map((size) => (size === -1 ? rest : size)),
    );
  }),
  SLICE: moving(
    3,
    () => (x, begin, size) =>
      slice(
        x,
        begin,
        size.map((count, i) => (count === -1 ? x.shape[i] - begin[i] : count)),
      ),
  ),
  STRIDED_SLICE: moving(4, ({options}) => {
    const [beginMask, endMask, ellipsisMask, newAxisMask, shrinkMask] = masksOf(options);
    const isOffset = options.flag(5);
    return (x, begin, end, step) =>
      abi.stridedSlice(
        x,
        begin,
        isOffset ? end.map((length, i) => begin[i] + length) : end,
        step,
        beginMask,
        endMask,
        ellipsisMask,
        newAxisMask,
        shrinkMask,
      );
  }),
  REVERSE_V2: moving(2, () => (x, axes) => axes.reduce(reverse, x)),
  TILE: moving(2, () => abi.tile),
  BROADCAST_TO: moving(2, () => broadcastTo),
  BROADCAST_ARGS: [
    2,
    2,
    () =>
      ([a, b]) =>
        integers(broadcastTo(abi.fill('bool', numbersOf(a), 0), numbersOf(b)).shape),
  ],
  PAD: moving(
    2,
    () =>
      (x, pads, [value] = [0]) =>
        abi.pad(x, pads, value),
    3,
  ),
  PADV2: moving(
    2,
    () =>
      (x, pads, [value] = [0]) =>
        abi.pad(x, pads, value),
    3,
  ),
  MIRROR_PAD: moving(2, ({options}) => {
    const repeatsEdge = options.flag(0);
    return (x, pads) => abi.mirrorPad(x, pads, repeatsEdge);
  }),
  SPACE_TO_BATCH_ND: moving(3, () => abi.spaceToBatch),
  BATCH_TO_SPACE_ND: moving(3, () => abi.batchToSpace),
  SPACE_TO_DEPTH: moving(1, ({options}) => {
    const block = options.int(0);
    return (x) => spaceToDepth(x, block);
  }),
  DEPTH_TO_SPACE: moving(1, ({options}) => {
    const block = options.int(0);
    return (x) => abi.depthToSpace(x, block, abi.CHANNELS_LAST, false);
  }),
  FILL: [
    2,
    2,
    () =>
      ([shape, value]) =>
        broadcastTo(reshape(value, []), numbersOf(shape)),
    'moves',
  ],
  ZEROS_LIKE: [
    1,
    1,
    () =>
      ([x]) =>
        abi.fill(x.dtype, x.shape, 0),
  ],
  RANGE: [
    3,
    3,
    () =>
      ([start, limit, delta]) =>
        range(start, limit, delta),
  ],
};
