import * as abi from '../../../generated/abi';
import type {Operand} from '../../../native/operand';
import type {Run} from '../../program';
import {axisOf, cast, fail, filled, numbersOf, upTo} from '../../tensors';
import type {Node, Op} from '../node';
import {channelsFirst, channelsLast} from './windows';

interface Axis {
  readonly from: number;
  readonly to: number;
  readonly scale: number;
  /** The part that is kept, as fractions. */
  readonly crop: readonly number[];
}

/** The position of a resized axis's first element, and the step to the next. */
type Line = (axis: Axis) => [start: number, step: number];

const halfPixel: Line = ({scale}) => [0.5 / scale - 0.5, 1 / scale];

const LINES: Record<string, Line> = {
  half_pixel: halfPixel,
  half_pixel_symmetric: ({from, to, scale}) => [
    (from - to / scale) / 2 + 0.5 / scale - 0.5,
    1 / scale,
  ],
  pytorch_half_pixel: (axis) => (axis.to > 1 ? halfPixel(axis) : [0, 0]),
  align_corners: ({from, to}) => [0, to > 1 ? (from - 1) / (to - 1) : 0],
  asymmetric: ({scale}) => [0, 1 / scale],
  tf_half_pixel_for_nn: ({scale}) => [0.5 / scale, 1 / scale],
  tf_crop_and_resize: ({from, to, crop: [first, last]}) =>
    to > 1
      ? [first * (from - 1), ((last - first) * (from - 1)) / (to - 1)]
      : [((first + last) * (from - 1)) / 2, 0],
};

const ROUNDINGS = {
  round_prefer_floor: abi.RESAMPLING_HALF_DOWN,
  round_prefer_ceil: abi.RESAMPLING_HALF_UP,
  floor: abi.RESAMPLING_FLOOR,
  ceil: abi.RESAMPLING_CEIL,
};

interface Resizing {
  line: Line;
  resampling: number;
  cubicA: number;
  antialias: boolean;
  dropsOutside: boolean;
  fillValue: number;
}

/** The flags of kestrel_resize, which is faster, if it does the same to a channels-last image. */
function tensorFlowFlags(
  x: Operand,
  axes: Axis[],
  {line, resampling, antialias}: Resizing,
): [boolean, boolean] | undefined {
  const spatial = axes.slice(1, 3);
  const isPlain =
    x.rank === 4 &&
    x.dtype === 'float32' &&
    !antialias &&
    axes[0].scale === 1 &&
    axes[3].scale === 1;
  if (!isPlain || spatial.some(({from, to, scale}) => to < 2 || scale !== to / from))
    return undefined;
  const isCentred = line === halfPixel || line === LINES.pytorch_half_pixel;
  if (resampling === abi.RESAMPLING_LINEAR) {
    return isCentred || line === LINES.asymmetric || line === LINES.align_corners
      ? [line === LINES.align_corners, isCentred]
      : undefined;
  }
  // All of these repeat each element, and by its centre no rounding can pick another.
  const rounds = resampling === abi.RESAMPLING_HALF_DOWN || resampling === abi.RESAMPLING_HALF_UP;
  const repeats = isCentred
    ? rounds
    : line === LINES.asymmetric && resampling === abi.RESAMPLING_FLOOR;
  return repeats && spatial.every(({scale}) => Number.isInteger(scale)) ? [false, true] : undefined;
}

function resize(input: Operand, given: Axis[], how: Resizing): Operand {
  const isFirst = input.rank === 4 && given[1].scale === 1;
  const [x, axes] = isFirst
    ? [channelsLast(input), [0, 2, 3, 1].map((i) => given[i])]
    : [input, given];
  const {line, resampling, cubicA, antialias, dropsOutside, fillValue} = how;
  const mixes = resampling >= abi.RESAMPLING_LINEAR;
  const flags = tensorFlowFlags(x, axes, how);
  const y = flags
    ? abi.resize(
        x,
        axes[1].to,
        axes[2].to,
        mixes ? abi.INTERPOLATION_BILINEAR : abi.INTERPOLATION_NEAREST,
        ...flags,
      )
    : axes.reduce(
        (z, axis, i) => {
          const crops = line === LINES.tf_crop_and_resize;
          if (axis.scale === 1 && (!crops || axis.crop.join() === '0,1')) return z;
          const width = antialias ? Math.max(1 / axis.scale, 1) : 1;
          return abi.resizeAxis(
            z,
            i,
            axis.to,
            ...line(axis),
            resampling,
            cubicA,
            width,
            dropsOutside,
            crops,
            fillValue,
          );
        },
        mixes ? cast(x, 'float32') : x,
      );
  return cast(isFirst ? channelsFirst(y) : y, input.dtype);
}

const axisByScale = (from: number, scale: number): Axis => ({
  from,
  to: Math.floor(Math.fround(from * scale)),
  scale,
  crop: [0, 1],
});

/** Upsample, and Resize in opset 10. */
function defineOldResize(node: Node): Run {
  const isLinear = node.choice('mode', {nearest: false, linear: true, bilinear: true});
  const fixed = node.opset < 9 ? node.floats('scales') : undefined;
  return ([x, given]) => {
    const scales = fixed ?? numbersOf(given ?? fail('it has no scales.'));
    if (scales.length !== x.rank) fail(`it has ${scales.length} scales for ${x.rank} axes.`);
    const resampling = isLinear ? abi.RESAMPLING_LINEAR : abi.RESAMPLING_FLOOR;
    const how = {
      line: LINES.asymmetric,
      resampling,
      cubicA: 0,
      antialias: false,
      dropsOutside: false,
      fillValue: 0,
    };
    return resize(
      x,
      x.shape.map((from, i) => axisByScale(from, scales[i])),
      how,
    );
  };
}

function defineResize(node: Node): Run {
  if (node.opset < 11) return defineOldResize(node);
  const nearest = node.choice('nearest_mode', ROUNDINGS);
  const how = {
    line: node.choice('coordinate_transformation_mode', LINES),
    resampling: node.choice('mode', {
      nearest,
      linear: abi.RESAMPLING_LINEAR,
      cubic: abi.RESAMPLING_CUBIC,
    }),
    cubicA: node.float('cubic_coeff_a', -0.75),
    antialias: node.flag('antialias'),
    dropsOutside: node.flag('exclude_outside'),
    fillValue: node.float('extrapolation_value', 0),
  };
  const named = node.ints('axes');
  const common = node.choice('keep_aspect_ratio_policy', {
    stretch: undefined,
    not_larger: Math.min,
    not_smaller: Math.max,
  });
  return ([x, ...lists]) => {
    const [region, scales, sizes] = lists.map((list) => (list?.size ? numbersOf(list) : undefined));
    const picked = named?.map((axis) => axisOf(axis, x.rank)) ?? upTo(x.rank);
    if ((sizes ?? scales)?.length !== picked.length)
      fail(`it needs a scale or a size for each of ${picked.length} axes.`);
    const ratios = sizes?.map((size, i) => size / x.shape[picked[i]]);
    const factors =
      ratios && common ? filled(picked.length, common(...ratios)) : (ratios ?? scales!);
    const axes = x.shape.map((from, axis): Axis => {
      const i = picked.indexOf(axis);
      if (i < 0) return axisByScale(from, 1);
      const crop = region ? [region[i], region[i + picked.length]] : [0, 1];
      const scale = from === 0 ? 1 : factors[i];
      return sizes
        ? {from, to: Math.round(from * scale), scale, crop}
        : {...axisByScale(from, scale), crop};
    });
    return resize(x, axes, how);
  };
}

export const resizeOps: Record<string, Op> = {
  Upsample: [1, 2, defineOldResize],
  Resize: [1, 4, defineResize],
};
