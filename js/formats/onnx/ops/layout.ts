import * as abi from '../../../generated/abi';
import type {Operand} from '../../../native/operand';
import {range, spaceToDepth} from '../../composites';
import {TYPES} from '../../elements';
import {NONE, type Run} from '../../program';
import {
  add,
  axisOf,
  broadcastTo,
  cast,
  compare,
  concat,
  counting,
  fail,
  filled,
  gather,
  integers,
  lessEqual,
  moveAxis,
  numberOf,
  numbersOf,
  product,
  reshape,
  select,
  slice,
  sliceAxis,
  split,
  squeeze,
  unsqueeze,
  upTo,
} from '../../tensors';
import type {Node, Op} from '../node';

/** A list that is an attribute before an opset, and an input from then on. */
export function listOf(
  node: Node,
  name: string,
  index: number,
  since: number,
): (inputs: Operand[]) => number[] | undefined {
  if (node.opset >= since) return (inputs) => inputs[index] && numbersOf(inputs[index]);
  if (node.inputs[index] !== NONE)
    fail(`${node.label} has too many inputs for opset ${node.opset}.`);
  const fixed = node.ints(name);
  return () => fixed;
}

const clampTo = (value: number, low: number, high: number) => Math.min(Math.max(value, low), high);

function defineSlice(node: Node): Run {
  const lists = ['starts', 'ends', 'axes', 'steps'].map((name, i) => listOf(node, name, i + 1, 10));
  return (inputs) => {
    const [x] = inputs;
    const [starts, ends, axes, steps] = lists.map((list) => list(inputs));
    if (
      !starts ||
      !ends ||
      [ends, axes, steps].some((list) => list && list.length !== starts.length)
    ) {
      fail('starts, ends, axes and steps must have one length.');
    }
    const [begin, size, step] = [filled(x.rank, 0), [...x.shape], filled(x.rank, 1)];
    starts.forEach((start, i) => {
      const axis = axisOf(axes?.[i] ?? i, x.rank);
      const [length, by] = [x.shape[axis], (steps?.[i] ?? 1) || fail('a step is 0.')];
      const [from, to] = [start, ends[i]].map((at) => (at < 0 ? at + length : at));
      const last = by > 0 ? length : length - 1;
      const first = clampTo(from, 0, last);
      size[axis] =
        length && Math.max(Math.ceil((clampTo(to, by > 0 ? 0 : -1, last) - first) / by), 0);
      [begin[axis], step[axis]] = size[axis] > 0 ? [first, by] : [0, 1];
    });
    return slice(x, begin, size, step);
  };
}

/** Where position i of a padded axis reads. */
const SOURCES: Record<string, ((i: number, size: number) => number) | undefined> = {
  constant: undefined,
  edge: (i, size) => clampTo(i, 0, size - 1),
  wrap: (i, size) => ((i % size) + size) % size,
  reflect: (i, size) =>
    size === 1 ? 0 : size - 1 - Math.abs((Math.abs(i) % (2 * size - 2)) - (size - 1)),
};

function definePad(node: Node): Run {
  const source = node.choice('mode', SOURCES);
  const padsOf = listOf(node, 'pads', 1, 11);
  const fixedValue = node.opset < 11 ? node.float('value', 0) : 0;
  return (inputs) => {
    const [x, , value, given] = inputs;
    const axes = given ? numbersOf(given).map((axis) => axisOf(axis, x.rank)) : upTo(x.rank);
    const list = padsOf(inputs);
    if (list?.length !== 2 * axes.length)
      fail(`pads must hold two counts for each of ${axes.length} axes.`);
    const pairs = upTo(x.rank).map((axis) => {
      const i = axes.indexOf(axis);
      return i < 0 ? [0, 0] : [list[i], list[i + axes.length]];
    });
    // A negative pad crops.
    const cuts = pairs.map((pair) => pair.map((count) => Math.max(-count, 0)));
    const inner = slice(
      x,
      cuts.map(([before]) => before),
      x.shape.map((size, axis) => size - cuts[axis][0] - cuts[axis][1]),
    );
    const pads = pairs.map((pair) => pair.map((count) => Math.max(count, 0)));
    if (!source) return abi.pad(inner, pads.flat(), value?.size ? numberOf(value) : fixedValue);
    if (
      source === SOURCES.reflect &&
      pads.every((pair, axis) => Math.max(...pair) < inner.shape[axis])
    ) {
      return abi.mirrorPad(inner, pads.flat(), false);
    }
    return pads.reduce((y, [before, after], axis) => {
      const size = y.shape[axis];
      if (before + after === 0) return y;
      if (size === 0 || before + after > 2 ** 24)
        fail(`an axis of ${size} cannot be padded by ${before + after}.`);
      return gather(
        y,
        integers(upTo(before + size + after).map((i) => source(i - before, size))),
        axis,
      );
    }, inner);
  };
}

/** Each element's column less its row. */
const diagonals = (rows: number, columns: number) =>
  add(counting(columns, 1, 2), abi.range('int32', 0, -1, rows).alias([rows, 1]));

export const layoutOps: Record<string, Op> = {
  Shape: [
    1,
    1,
    (node) => {
      const [start, end] = [node.int('start', 0), node.int('end', Infinity)];
      node.types = [TYPES.int64];
      return ([x]) => integers(x.shape.slice(start, end));
    },
  ],
  Size: [
    1,
    1,
    (node) => {
      node.types = [TYPES.int64];
      return ([x]) => integers([x.size], []);
    },
  ],
  Reshape: [
    2,
    2,
    (node) => {
      const allowsZero = node.flag('allowzero');
      return ([x, shape]) =>
        reshape(
          x,
          numbersOf(shape).map((size, axis) => (size === 0 && !allowsZero ? x.shape[axis] : size)),
        );
    },
  ],
  Flatten: [
    1,
    1,
    (node) => {
      const axis = node.int('axis', 1);
      return ([x]) => {
        const at = axis === x.rank ? axis : axisOf(axis, x.rank);
        return x.alias([product(x.shape.slice(0, at)), product(x.shape.slice(at))]);
      };
    },
  ],
  Squeeze: [
    1,
    2,
    (node) => {
      const axesOf = listOf(node, 'axes', 1, 13);
      return (inputs) => {
        const axes = axesOf(inputs);
        return squeeze(inputs[0], axes?.length ? axes : undefined);
      };
    },
  ],
  Unsqueeze: [
    1,
    2,
    (node) => {
      const axesOf = listOf(node, 'axes', 1, 13);
      return (inputs) => unsqueeze(inputs[0], axesOf(inputs) ?? fail('it has no axes.'));
    },
  ],
  Transpose: [
    1,
    1,
    (node) => {
      const order = node.ints('perm');
      return ([x]) => abi.transpose(x, order ?? upTo(x.rank).reverse());
    },
  ],
  Concat: [
    1,
    Infinity,
    (node) => {
      const axis = node.int('axis');
      // Exporters start a cache as an empty tensor of any shape.
      return (parts) =>
        concat(parts.some(({size}) => size > 0) ? parts.filter(({size}) => size > 0) : parts, axis);
    },
  ],
  Split: [
    1,
    2,
    (node) => {
      const [axis, sizesOf] = [node.int('axis', 0), listOf(node, 'split', 1, 13)];
      const count = node.int('num_outputs', node.outputCount);
      if (count !== node.outputCount)
        fail(`${node.label} has ${node.outputCount} outputs, but num_outputs is ${count}.`);
      return (inputs) => {
        const length = inputs[0].shape[axisOf(axis, inputs[0].rank)];
        const size = Math.ceil(length / count);
        return split(
          inputs[0],
          axis,
          sizesOf(inputs) ?? upTo(count).map((i) => clampTo(length - i * size, 0, size)),
        );
      };
    },
  ],
  Slice: [1, 5, defineSlice],
  Pad: [1, 4, definePad],
  CenterCropPad: [
    2,
    2,
    (node) => {
      const named = node.ints('axes');
      return ([x, shape]) =>
        numbersOf(shape).reduce((y, size, i) => {
          const axis = axisOf(named?.[i] ?? i, y.rank);
          const excess = y.shape[axis] - size;
          if (excess >= 0) return sliceAxis(y, axis, excess >> 1, size);
          return abi.pad(
            y,
            y.shape.flatMap((_, at) => (at === axis ? [-excess >> 1, (1 - excess) >> 1] : [0, 0])),
            0,
          );
        }, x);
    },
  ],
  Expand: [
    2,
    2,
    () =>
      ([x, shape]) =>
        broadcastTo(x, numbersOf(shape)),
  ],
  Tile: [
    2,
    2,
    () =>
      ([x, repeats]) =>
        abi.tile(x, numbersOf(repeats)),
  ],
  DepthToSpace: [
    1,
    1,
    (node) => {
      const [block, isChannelMajor] = [
        node.int('blocksize'),
        node.choice('mode', {DCR: false, CRD: true}),
      ];
      return ([x]) =>
        moveAxis(
          abi.depthToSpace(moveAxis(x, 1, -1), block, abi.CHANNELS_LAST, isChannelMajor),
          -1,
          1,
        );
    },
  ],
  SpaceToDepth: [
    1,
    1,
    (node) => {
      const block = node.int('blocksize');
      return ([x]) => moveAxis(spaceToDepth(moveAxis(x, 1, -1), block), -1, 1);
    },
  ],
  ConstantOfShape: [
    1,
    1,
    (node) => {
      const value = node.tensor('value');
      const type = value?.type ?? TYPES.float32;
      if (value?.hasOverflow()) fail(`${node.label}: its value is beyond int32.`);
      const [element = 0] = value?.read() ?? [];
      node.types = [type];
      return ([shape]) => abi.fill(type.dtype, numbersOf(shape), element);
    },
  ],
  Range: [
    3,
    3,
    () =>
      ([start, limit, delta]) =>
        range(start, limit, delta),
  ],
  EyeLike: [
    1,
    1,
    (node) => {
      const [type, k] = [node.type('dtype'), node.int('k', 0)];
      node.types = [type];
      return ([x]) => {
        if (x.rank !== 2) fail('its input must be a matrix.');
        return cast(
          compare(abi.BINARY_EQUAL)(diagonals(x.shape[0], x.shape[1]), k),
          type?.dtype ?? x.dtype,
        );
      };
    },
  ],
  Trilu: [
    1,
    2,
    (node) => {
      const isUpper = node.flag('upper', true);
      return ([x, given]) => {
        const offsets = diagonals(x.shape[axisOf(-2, x.rank)], x.shape[x.rank - 1]);
        const k = given ? reshape(given, []) : 0;
        return select(isUpper ? lessEqual(k, offsets) : lessEqual(offsets, k), x, 0);
      };
    },
  ],
};
