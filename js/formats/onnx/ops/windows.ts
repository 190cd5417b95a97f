// Convolution and pooling. Each transposes to channels-last and back, which the engine cancels.
import * as abi from '../../../generated/abi';
import type {Operand} from '../../../native/operand';
import {scaled} from '../../bytes';
import {TYPES} from '../../elements';
import type {Run} from '../../program';
import {
  add,
  binary,
  div,
  fail,
  filled,
  moveAxis,
  mul,
  numbersOf,
  product,
  reduce,
  reshape,
  sub,
  upTo,
} from '../../tensors';
import {
  biased,
  convolve,
  convolveBytes,
  extentOf,
  pool,
  spreadAt,
  type Window,
} from '../../windows';
import {type ByteLayer, byteLayer, dequantizedInputs, type Quantized} from '../bytes';
import type {Node, Op} from '../node';

export const channelsLast = (x: Operand): Operand => moveAxis(x, 1, -1);
export const channelsFirst = (x: Operand): Operand => moveAxis(x, -1, 1);

/** From [a, b, ...window] to [...window, b, a]. */
const filterOrder = (rank: number): number[] => [...upTo(rank).slice(2), 1, 0];
export const filterOf = (w: Operand): Operand => abi.transpose(w, filterOrder(w.rank));

const spatialAxes = (x: Operand): number[] => upTo(x.rank).slice(2);

/** The attributes that all windows have. */
export class Attributes {
  readonly sizes: number[] | undefined;
  readonly mode: 'explicit' | 'upper' | 'lower';
  private readonly strides: number[] | undefined;
  private readonly dilations: number[] | undefined;
  private readonly pads: number[] | undefined;

  constructor(node: Node) {
    this.sizes = node.ints('kernel_shape');
    this.strides = node.ints('strides');
    this.dilations = node.ints('dilations');
    const modes = {
      NOTSET: 'explicit',
      '': 'explicit',
      VALID: 'valid',
      SAME_UPPER: 'upper',
      SAME_LOWER: 'lower',
    } as const;
    const [mode, pads] = [node.choice('auto_pad', modes), node.ints('pads')];
    this.pads = mode === 'explicit' ? pads : undefined;
    this.mode = mode === 'valid' ? 'explicit' : mode;
    if ((this.sizes?.length ?? 0) > 3) node.lack('more than three spatial axes');
  }

  /** The pair that has `total` in all, as SAME pads part it. */
  parted(total: number): number[] {
    const half = Math.floor(total / 2);
    return this.mode === 'upper' ? [half, total - half] : [total - half, half];
  }

  /** As they are stated, for a window of `sizes`. */
  stated(sizes: readonly number[]): Window & {pads: number[][]} {
    const count = sizes.length;
    const {
      strides = filled(count, 1),
      dilations = filled(count, 1),
      pads = filled(2 * count, 0),
    } = this;
    if (
      this.sizes?.some((size, i) => size !== sizes[i]) ||
      strides.length !== count ||
      dilations.length !== count ||
      pads.length !== 2 * count
    ) {
      fail(`its attributes do not fit a window of [${sizes.join()}].`);
    }
    return {strides, dilations, pads: upTo(count).map((i) => [pads[i], pads[i + count]])};
  }

  /** For a channels-last `x`. */
  over(x: Operand, sizes: readonly number[]): Window & {pads: number[][]} {
    const {strides, dilations, pads} = this.stated(sizes);
    if (x.rank !== sizes.length + 2)
      fail(`a window of [${sizes.join()}] does not fit an input of rank ${x.rank}.`);
    const same = (size: number, i: number) => {
      const reach =
        (Math.ceil(x.shape[i + 1] / strides[i]) - 1) * strides[i] + extentOf(size, dilations[i]);
      return this.parted(Math.max(reach - x.shape[i + 1], 0));
    };
    return {strides, dilations, pads: this.mode === 'explicit' ? pads : sizes.map(same)};
  }
}

/** A convolution of channels-last data. */
export class Convolution {
  private readonly attributes: Attributes;
  private readonly groups: number;

  constructor(node: Node) {
    this.attributes = new Attributes(node);
    this.groups = node.int('group', 1);
  }

  /** With a filter from `filterOf`. */
  apply(x: Operand, filter: Operand): Operand {
    return convolve(x, filter, this.attributes.over(x, filter.shape.slice(0, -2)), this.groups);
  }

  /** Undefined unless the filter can stay bytes. */
  inBytes(node: Node, x: Quantized, w: Quantized): ByteLayer | undefined {
    const suits = (rank: number) => this.groups === 1 && (rank === 3 || rank === 4);
    return byteLayer(node, x, w, (rank) => (suits(rank) ? filterOrder(rank) : undefined));
  }

  /** The integer sums of a layer's `slots`, of which the first is channels-first. */
  sums({shape}: ByteLayer, [steps, zero, packed]: Operand[]): Operand {
    const x = channelsLast(steps);
    return convolveBytes(x, zero, packed, shape, this.attributes.over(x, shape.slice(0, -2)));
  }
}

function defineConv(node: Node): Run {
  const convolution = new Convolution(node);
  const [inputs, bias] = [dequantizedInputs(node, 0), node.inputs[2]];
  const layer = inputs && convolution.inBytes(node, inputs.x, inputs.w);
  if (layer) {
    node.reads(...layer.slots, inputs.factor, bias);
    return (slots) => channelsFirst(scaled(convolution.sums(layer, slots), slots[3], slots[4]));
  }
  // Floats hold the sums of a depthwise layer's steps exactly.
  if (inputs) node.reads(inputs.x.steps, inputs.w.steps, bias, inputs.factor);
  node.prepare(1, ([w]) => filterOf(w));
  return ([x, filter, term, factor]) => {
    const y = convolution.apply(channelsLast(x), filter);
    return channelsFirst(factor ? scaled(y, factor, term) : biased(y, term));
  };
}

function defineTransposed(node: Node): Run {
  const [attributes, groups] = [new Attributes(node), node.int('group', 1)];
  const [extras, wanted] = [node.ints('output_padding'), node.ints('output_shape')];
  node.prepare(1, ([w]) => filterOf(w));
  return ([input, filter, bias]) => {
    const [x, sizes] = [channelsLast(input), filter.shape.slice(0, -2)];
    const moving = attributes.stated(sizes);
    const axes = sizes.map((size, i) => {
      const stride = moving.strides[i];
      const full =
        stride * (x.shape[i + 1] - 1) + extentOf(size, moving.dilations[i]) + (extras?.[i] ?? 0);
      const length =
        wanted?.at(i - sizes.length) ??
        (attributes.mode === 'explicit' ? undefined : x.shape[i + 1] * stride);
      // A longer result than the full one grows at its end.
      const [before, after] =
        length === undefined
          ? moving.pads[i]
          : length > full
            ? [0, full - length]
            : attributes.parted(full - length);
      return {before, length: full - before - after};
    });
    const y = spreadAt(
      x,
      filter,
      moving,
      groups,
      axes.map(({before}) => before),
      axes.map(({length}) => length),
    );
    return channelsFirst(biased(y, bias));
  };
}

/** Returns the sizes, and how a window moves over a channels-last input. */
function poolingOf(
  node: Node,
): [number[], (x: Operand) => Window & {pads: number[][]; stated: number[][]}] {
  const [attributes, roundsUp] = [new Attributes(node), node.flag('ceil_mode')];
  const sizes = attributes.sizes ?? node.absent('kernel_shape');
  return [
    sizes,
    (x) => {
      const {strides, dilations, pads: stated} = attributes.over(x, sizes);
      const pads = stated.map(([before, after], i) => {
        const room = before + x.shape[i + 1] + after - extentOf(sizes[i], dilations[i]);
        const last = Math.ceil(room / strides[i]) * strides[i];
        // Rounding up adds a window, unless that would start in the padding.
        return [before, roundsUp && last < before + x.shape[i + 1] ? after + last - room : after];
      });
      return {strides, dilations, pads, stated};
    },
  ];
}

/** Averages with the stated pads as zeros. */
function averagePadded(
  x: Operand,
  sizes: number[],
  moving: Window & {pads: number[][]; stated: number[][]},
): Operand {
  const padded = abi.pad(x, [0, 0, ...moving.stated.flat(), 0, 0], 0);
  const pads = moving.pads.map(([, after], i) => [0, after - moving.stated[i][1]]);
  return pool(abi.avgPool, padded, sizes, {...moving, pads});
}

function defineMaxPool(node: Node): Run {
  const [[sizes, over], isColumnMajor] = [poolingOf(node), node.flag('storage_order')];
  if (node.outputCount > 1 && sizes.length > 2) node.lack('indices in three dimensions');
  node.types = [undefined, TYPES.int64];
  return ([input]) => {
    const x = channelsLast(input);
    const y = channelsFirst(pool(abi.maxPool, x, sizes, over(x)));
    if (node.outputCount === 1) return y;
    const planes = reshape(input, [input.shape[0] * input.shape[1], ...input.shape.slice(2), 1]);
    const indices = reshape(
      pool((z, window) => abi.maxPoolArgmax(z, window, true), planes, sizes, over(x)),
      y.shape,
    );
    if (!isColumnMajor || sizes.length === 1) return [y, indices];
    const [mod, [, , height, width]] = [binary(abi.BINARY_MOD), input.shape];
    const within = mod(indices, height * width);
    return [y, add(sub(indices, within), add(mul(mod(within, width), height), div(within, width)))];
  };
}

const pow = binary(abi.BINARY_POW);
const powers = (x: Operand, p: number) => pow(abi.unary(abi.UNARY_ABS, x), p);

export const windowOps: Record<string, Op> = {
  Conv: [2, 3, defineConv],
  ConvTranspose: [2, 3, defineTransposed],
  MaxPool: [1, 1, defineMaxPool],
  AveragePool: [
    1,
    1,
    (node) => {
      const [[sizes, over], countsPads] = [poolingOf(node), node.flag('count_include_pad')];
      return ([input]) => {
        const x = channelsLast(input);
        return channelsFirst(
          countsPads ? averagePadded(x, sizes, over(x)) : pool(abi.avgPool, x, sizes, over(x)),
        );
      };
    },
  ],
  LpPool: [
    1,
    1,
    (node) => {
      const [[sizes, over], p] = [poolingOf(node), node.int('p', 2)];
      return ([input]) => {
        const x = channelsLast(input);
        const moving = over(x);
        return channelsFirst(
          pow(
            mul(
              averagePadded(powers(x, p), sizes, {...moving, stated: moving.pads}),
              product(sizes),
            ),
            1 / p,
          ),
        );
      };
    },
  ],
  GlobalAveragePool: [
    1,
    1,
    () =>
      ([x]) =>
        reduce(abi.REDUCE_MEAN, x, spatialAxes(x), true),
  ],
  GlobalMaxPool: [
    1,
    1,
    () =>
      ([x]) =>
        reduce(abi.REDUCE_MAX, x, spatialAxes(x), true),
  ],
  GlobalLpPool: [
    1,
    1,
    (node) => {
      const p = node.int('p', 2);
      return ([x]) => pow(reduce(abi.REDUCE_SUM, powers(x, p), spatialAxes(x), true), 1 / p);
    },
  ],
  MaxUnpool: [
    2,
    3,
    (node) => {
      const attributes = new Attributes(node);
      const sizes = attributes.sizes ?? node.absent('kernel_shape');
      return ([x, indices, wanted]) => {
        const {strides, pads} = attributes.stated(sizes);
        const spatial = sizes.map(
          (size, i) => (x.shape[i + 2] - 1) * strides[i] + size - pads[i][0] - pads[i][1],
        );
        const shape = wanted ? numbersOf(wanted) : [...x.shape.slice(0, 2), ...spatial];
        const zeros = reshape(abi.fill(x.dtype, shape, 0), [product(shape)]);
        return reshape(
          abi.scatterElements(zeros, reshape(indices, [x.size]), reshape(x, [x.size]), 0, false, 0),
          shape,
        );
      };
    },
  ],
};
