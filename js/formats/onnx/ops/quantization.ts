import * as abi from '../../../generated/abi';
import type {Operand} from '../../../native/operand';
import {dequantize, quantize} from '../../composites';
import {TYPES} from '../../elements';
import {type Bounds, UINT8} from '../../integers';
import {
  add,
  along,
  axisOf,
  cast,
  clamp,
  compare,
  counting,
  div,
  gather,
  max,
  min,
  mul,
  reduce,
  reshape,
  select,
  sub,
  type Term,
} from '../../tensors';
import {biased} from '../../windows';
import type {Node, Op} from '../node';
import {matmul} from './products';
import {channelsFirst, channelsLast, convolutionOf, filterOf} from './windows';

const toFloat = (x: Operand) => cast(x, 'float32');
const centred = (x: Operand, zero: Operand | undefined) => (zero ? sub(x, zero) : x);

/** Returns what shapes a scale or a zero point to broadcast over `x`. */
function spreading(node: Node): (parameter: Operand, x: Operand) => Operand {
  const [axis, block] = [node.int('axis', 1), node.int('block_size', 0)];
  return (parameter, x) => {
    if (parameter.size === 1) return reshape(parameter, []);
    if (block === 0) return along(parameter, axis, x.rank);
    return gather(parameter, div(counting(x.shape[axisOf(axis, x.rank)], 0, 1), block), axis);
  };
}

function outputBounds(
  node: Node,
  zeroIndex: number,
  type = node.inputType(zeroIndex) ?? TYPES.uint8,
): Bounds {
  node.types = [type];
  if (!type.bounds) node.lack(`the type ${type.name}`);
  return type.bounds ?? UINT8;
}

/** Integer sums, as steps of the output. */
const requantize = (sums: Operand, factor: Term, zero: Operand, [low, high]: Bounds): Operand =>
  cast(
    clamp(add(abi.unary(abi.UNARY_ROUND, mul(sums, factor)), toFloat(zero)), low, high),
    'int32',
  );

/** One for the whole, or one for each row. */
const perRow = (x: Operand | undefined) =>
  x?.rank === 1 && x.size > 1 ? reshape(x, [x.size, 1]) : x;
const scalar = (x: Operand) => (x.size === 1 ? reshape(x, []) : x);

/** Makes input `index` a filter of floats, less its zero point. */
function prepareFilter(node: Node, index: number, zeroIndex: number): void {
  node.prepare(index, ([w, zero]) => toFloat(centred(filterOf(w), zero)), [index, zeroIndex]);
}

export const quantizationOps: Record<string, Op> = {
  QuantizeLinear: [
    2,
    3,
    (node) => {
      const [spread, bounds] = [spreading(node), outputBounds(node, 2, node.type('output_dtype'))];
      // It is for the float8 types alone.
      node.flag('saturate');
      return ([x, scale, zero]) =>
        cast(
          quantize(toFloat(x), spread(scale, x), zero ? toFloat(spread(zero, x)) : 0, bounds),
          'int32',
        );
    },
  ],
  DequantizeLinear: [
    2,
    3,
    (node) => {
      const spread = spreading(node);
      node.types = [TYPES.float32];
      return ([x, scale, zero]) => dequantize(x, spread(scale, x), zero ? spread(zero, x) : 0);
    },
  ],
  DynamicQuantizeLinear: [
    1,
    1,
    (node) => {
      node.types = [TYPES.uint8, TYPES.float32, TYPES.uint8];
      return ([x]) => {
        const low = min(reduce(abi.REDUCE_MIN, x, undefined, false), 0);
        const span = sub(max(reduce(abi.REDUCE_MAX, x, undefined, false), 0), low);
        const scale = select(compare(abi.BINARY_EQUAL)(span, 0), 1, div(span, 255));
        const zero = quantize(sub(0, low), scale, 0, UINT8);
        return [cast(quantize(x, scale, zero, UINT8), 'int32'), scale, cast(zero, 'int32')];
      };
    },
  ],
  MatMulInteger: [
    2,
    4,
    (node) => {
      node.types = [TYPES.int32];
      node.prepare(1, ([b, zero]) => centred(b, zero), [1, 3]);
      return ([a, b, zero]) => matmul(centred(a, perRow(zero)), b);
    },
  ],
  QLinearMatMul: [
    8,
    8,
    (node) => {
      const bounds = outputBounds(node, 7);
      node.prepare(3, ([b, zero]) => sub(b, scalar(zero)), [3, 5]);
      return ([a, aScale, aZero, b, bScale, , scale, zero]) => {
        const sums = toFloat(matmul(sub(a, scalar(perRow(aZero)!)), b));
        return requantize(
          sums,
          div(mul(scalar(perRow(aScale)!), scalar(bScale)), scalar(scale)),
          scalar(zero),
          bounds,
        );
      };
    },
  ],
  ConvInteger: [
    2,
    4,
    (node) => {
      const apply = convolutionOf(node);
      node.types = [TYPES.int32];
      prepareFilter(node, 1, 3);
      // In two digits of base 16, so that float32 holds each sum exactly.
      node.prepare(3, ([w]) => abi.unary(abi.UNARY_ROUND, div(w, 16)), [1]);
      node.prepare(1, ([w, high]) => sub(w, mul(high, 16)), [1, 3]);
      return ([input, low, zero, high]) => {
        const x = toFloat(centred(channelsLast(input), zero));
        return channelsFirst(
          add(mul(cast(apply(x, high), 'int32'), 16), cast(apply(x, low), 'int32')),
        );
      };
    },
  ],
  QLinearConv: [
    8,
    9,
    (node) => {
      const [apply, bounds] = [convolutionOf(node), outputBounds(node, 7)];
      prepareFilter(node, 3, 5);
      return ([x, xScale, xZero, filter, filterScale, , scale, zero, bias]) => {
        const sums = biased(
          apply(toFloat(sub(channelsLast(x), xZero)), filter),
          bias && toFloat(bias),
        );
        return channelsFirst(requantize(sums, div(mul(xScale, filterScale), scale), zero, bounds));
      };
    },
  ],
};
