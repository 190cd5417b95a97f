// Ops that both formats define in terms of simpler ones. The engine fuses the parts.
import * as abi from '../generated/abi';
import {bridge} from '../native/context';
import {Operand} from '../native/operand';
import type {Bounds} from './integers';
import {
  add,
  along,
  axisOf,
  broadcastTo,
  cast,
  clamp,
  counting,
  div,
  fail,
  less,
  mul,
  numberOf,
  reduce,
  select,
  sub,
  type Term,
} from './tensors';

/** The nearest steps, as floats that count from the zero point. That is a float too. */
export function centredSteps(x: Operand, scale: Term, zero: Term, bounds: Bounds): Operand {
  const [low, high] = bounds.map((end) => (typeof zero === 'number' ? end - zero : sub(end, zero)));
  return clamp(abi.unary(abi.UNARY_ROUND, div(x, scale)), low, high);
}

/** The same, as they are stored. */
export const quantize = (x: Operand, scale: Term, zero: Term, bounds: Bounds): Operand =>
  add(centredSteps(x, scale, zero, bounds), zero);

export const dequantize = (steps: Operand, scale: Term, zero: Term): Operand =>
  mul(cast(zero === 0 ? steps : sub(steps, zero), 'float32'), scale);

export const leakyRelu = (x: Operand, slope: number): Operand =>
  abi.binary(abi.BINARY_PRELU, x, abi.fill('float32', [], slope));

export const hardSigmoid = (x: Operand, slope: number, offset: number): Operand =>
  clamp(add(mul(x, slope), offset), 0, 1);

export const hardSwish = (x: Operand): Operand => mul(x, hardSigmoid(x, 1 / 6, 0.5));

export function gelu(x: Operand, byTanh: boolean): Operand {
  const curve = byTanh
    ? abi.unary(
        abi.UNARY_TANH,
        mul(add(x, mul(mul(mul(x, x), x), 0.044715)), Math.sqrt(2 / Math.PI)),
      )
    : abi.unary(abi.UNARY_ERF, mul(x, Math.SQRT1_2));
  return mul(mul(x, 0.5), add(curve, 1));
}

export function logSoftmax(x: Operand): Operand {
  const shifted = sub(x, reduce(abi.REDUCE_MAX, x, [-1], true));
  const sum = reduce(abi.REDUCE_SUM, abi.unary(abi.UNARY_EXP, shifted), [-1], true);
  return sub(shifted, abi.unary(abi.UNARY_LOG, sum));
}

export const sumOfSquares = (x: Operand, axes: readonly number[] | undefined, keep: boolean) =>
  reduce(abi.REDUCE_SUM, abi.unary(abi.UNARY_SQUARE, x), axes, keep);

export function range(start: Operand, limit: Operand, delta: Operand): Operand {
  const [first, end, step] = [start, limit, delta].map(numberOf);
  if (step === 0) fail('the step of a range is 0.');
  const count =
    start.dtype === 'float32' ? Math.fround(Math.fround(end - first) / step) : (end - first) / step;
  return abi.range(start.dtype, first, step, Math.max(Math.ceil(count), 0));
}

/** A row of coordinates for each element that is not zero. */
export function nonZero(x: Operand): Operand {
  const flags = bridge.read(cast(x, 'bool')) as Uint8Array;
  const count = flags.reduce((sum, flag) => sum + flag, 0);
  const rows = new Int32Array(count * x.rank);
  for (let i = 0, end = x.rank; i < flags.length; i++) {
    if (flags[i] === 0) continue;
    for (let axis = x.rank - 1, rest = i; axis >= 0; rest = Math.floor(rest / x.shape[axis--])) {
      rows[end - x.rank + axis] = rest % x.shape[axis];
    }
    end += x.rank;
  }
  return Operand.of(rows, [count, x.rank], 'int32');
}

export function reverseSequence(
  x: Operand,
  lengths: Operand,
  batchAxis: number,
  timeAxis: number,
): Operand {
  const axis = axisOf(timeAxis, x.rank);
  const [times, ends] = [counting(x.shape[axis], axis, x.rank), along(lengths, batchAxis, x.rank)];
  const sources = select(less(times, ends), sub(sub(ends, 1), times), times);
  return abi.gatherElements(x, broadcastTo(sources, x.shape), axis);
}

/** For a channels-last tensor. The channels become [row, column, channel]. */
export function spaceToDepth(x: Operand, block: number): Operand {
  const [batch, height, width, channels] = x.shape;
  const [rows, columns] = [height / block, width / block];
  if (x.rank !== 4 || !Number.isInteger(rows) || !Number.isInteger(columns)) {
    fail(`blocks of ${block} do not fit [${x.shape.join()}].`);
  }
  const blocks = abi.transpose(
    x.alias([batch, rows, block, columns, block, channels]),
    [0, 1, 3, 2, 4, 5],
  );
  return blocks.alias([batch, rows, columns, block * block * channels]);
}

/** The transform along the last axis, after that is cut or padded with zeros to `length`. */
export function fourier(x: Operand, length: number, inverse: boolean): Operand {
  const have = x.shape[axisOf(-1, x.rank)];
  const pads = x.shape.flatMap((_, axis) => [
    0,
    axis === x.rank - 1 ? Math.max(length - have, 0) : 0,
  ]);
  const size = [...x.shape.slice(0, -1), length];
  const fitted = abi.slice(
    abi.pad(x, pads, 0),
    size.map(() => 0),
    size,
    size.map(() => 1),
  );
  return abi.fft(cast(fitted, 'complex64'), inverse);
}
