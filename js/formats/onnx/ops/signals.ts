import * as abi from '../../../generated/abi';
import type {Operand} from '../../../native/operand';
import {fourier} from '../../composites';
import {checkedCount, TYPES} from '../../elements';
import {
  add,
  axisOf,
  cast,
  counting,
  fail,
  gather,
  moveAxis,
  mul,
  numberOf,
  sliceAxis,
  squeeze,
  stack,
  tensorOf,
} from '../../tensors';
import type {Op} from '../node';

/** From a last axis of 1 for real numbers, or of 2 for complex ones. */
function complexOf(x: Operand): Operand {
  const [real, imaginary] = [0, 1].map((i) =>
    i < x.shape[axisOf(-1, x.rank)] ? squeeze(sliceAxis(x, -1, i, 1), [-1]) : undefined,
  );
  return imaginary ? abi.binary(abi.BINARY_COMPLEX, real!, imaginary) : real!;
}

const pairsOf = (x: Operand): Operand =>
  stack([abi.unary(abi.UNARY_REAL, x), abi.unary(abi.UNARY_IMAG, x)], -1);

function spectrum(x: Operand, length: number, inverse: boolean, isOneSided: boolean): Operand {
  const all = fourier(x, length, inverse);
  return isOneSided ? sliceAxis(all, -1, 0, Math.floor(length / 2) + 1) : all;
}

/** A sum of cosines, with these weights. */
const windowOf = (...weights: number[]): Op => [
  1,
  1,
  (node) => {
    const [type, isPeriodic] = [
      node.type('output_datatype') ?? TYPES.float32,
      node.flag('periodic', true),
    ];
    node.types = [type];
    return ([given]) => {
      const size = numberOf(given);
      const step = (2 * Math.PI) / Math.max(isPeriodic ? size : size - 1, 1);
      const terms = weights.map((weight, k) =>
        mul(abi.unary(abi.UNARY_COS, abi.range('float32', 0, k * step, size)), weight),
      );
      return cast(
        terms.reduce((a, b) => add(a, b)),
        type.dtype,
      );
    };
  },
];

function melWeights([bands, length, rate, lowest, highest]: number[]): Operand {
  const bins = Math.floor(length / 2) + 1;
  if (checkedCount([bins, bands], 'the matrix') > 2 ** 24)
    fail('it is above the limit of 2^24 weights.');
  const [low, high] = [lowest, highest].map((hertz) => 2595 * Math.log10(1 + hertz / 700));
  const edge = (i: number) =>
    Math.floor(
      ((length + 1) * 700 * (10 ** ((low + (i * (high - low)) / (bands + 2)) / 2595) - 1)) / rate,
    );
  const weights = Array.from({length: bins * bands}, (_, i) => {
    const [bin, band] = [Math.floor(i / bands), i % bands];
    const [left, centre, right] = [edge(band), edge(band + 1), edge(band + 2)];
    return bin === centre
      ? 1
      : Math.max(
          bin < centre ? (bin - left) / (centre - left) : (right - bin) / (right - centre),
          0,
        );
  });
  return tensorOf(weights, 'float32', [bins, bands]);
}

export const signalOps: Record<string, Op> = {
  DFT: [
    1,
    3,
    (node) => {
      const [inverse, isOneSided] = [node.flag('inverse'), node.flag('onesided')];
      const fixed = node.opset < 20 ? node.int('axis', 1) : -2;
      if (inverse && isOneSided) node.lack('both inverse and onesided');
      return ([x, length, given]) => {
        const axis = axisOf(given ? numberOf(given) : fixed, x.rank);
        const signal = moveAxis(complexOf(x), axis, -1);
        return pairsOf(
          moveAxis(
            spectrum(signal, length ? numberOf(length) : x.shape[axis], inverse, isOneSided),
            -1,
            axis,
          ),
        );
      };
    },
  ],
  STFT: [
    2,
    4,
    (node) => {
      const isOneSided = node.flag('onesided', true);
      return ([x, given, window, size]) => {
        const [signal, step] = [x.rank === 2 ? x : complexOf(x), numberOf(given)];
        const length = size ? numberOf(size) : (window?.size ?? signal.shape[1]);
        const count = Math.floor((signal.shape[1] - length) / step) + 1;
        const frames = gather(
          signal,
          add(mul(counting(count, 0, 2), step), counting(length, 1, 2)),
          1,
        );
        return pairsOf(
          spectrum(
            window ? mul(frames, cast(window, frames.dtype)) : frames,
            length,
            false,
            isOneSided,
          ),
        );
      };
    },
  ],
  HannWindow: windowOf(0.5, -0.5),
  HammingWindow: windowOf(25 / 46, -21 / 46),
  BlackmanWindow: windowOf(0.42, -0.5, 0.08),
  MelWeightMatrix: [
    5,
    5,
    (node) => {
      const type = node.type('output_datatype') ?? TYPES.float32;
      node.types = [type];
      return (inputs) => cast(melWeights(inputs.map(numberOf)), type.dtype);
    },
  ],
};
