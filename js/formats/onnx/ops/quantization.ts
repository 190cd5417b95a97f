import * as abi from '../../../generated/abi';
import type {Operand} from '../../../native/operand';
import {centredSteps} from '../../composites';
import {TYPES} from '../../elements';
import {type Bounds, UINT8} from '../../integers';
import {NONE, type Run} from '../../program';
import {
  add,
  along,
  axisOf,
  cast,
  clamp,
  counting,
  div,
  gather,
  mul,
  reshape,
  sub,
  type Term,
} from '../../tensors';
import {biased} from '../../windows';
import {byteLayer, knownSteps, matrixOrder, multiplying, type Quantized} from '../bytes';
import type {Node, Op} from '../node';
import {matmul} from './products';
import {channelsFirst, channelsLast, Convolution, filterOf} from './windows';

const toFloat = (x: Operand) => cast(x, 'float32');
const centred = (x: Operand, zero: Operand | undefined) => (zero ? sub(x, zero) : x);

/** Returns what shapes a scale or a zero point to broadcast over `x`. */
function spreading(axis: number, block: number): (parameter: Operand, x: Operand) => Operand {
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

/** The op's output is these centred steps plus that zero point. */
function giveSteps(node: Node, steps: number, zero: number, spread = spreading(0, 0)): number[] {
  node.facts = [{centred: {steps, zero}}];
  const uncentre: Run = ([x, point]) =>
    cast(point ? add(x, toFloat(spread(point, x))) : x, 'int32');
  return [node.derive([steps, zero], uncentre)];
}

/** Integer sums, as centred steps of the output. */
function requantize(sums: Operand, factor: Term, zero: Operand, [low, high]: Bounds): Operand {
  const point = toFloat(zero);
  const steps = clamp(mul(toFloat(sums), factor), sub(low, point), sub(high, point));
  return abi.unary(abi.UNARY_ROUND, steps);
}

const quantizedAt = ({inputs}: Node, index: number, zeroIndex: number): Quantized => ({
  stored: inputs[index],
  zero: inputs[zeroIndex],
});

/** One for the whole, or one for each row. */
const perRow = (x: Operand | undefined) =>
  x?.rank === 1 && x.size > 1 ? reshape(x, [x.size, 1]) : x;
const scalar = (x: Operand) => (x.size === 1 ? reshape(x, []) : x);

/** Makes input `index` a filter of floats, less its zero point. */
function prepareFilter(node: Node, index: number, zeroIndex: number): void {
  node.prepare(index, ([w, zero]) => toFloat(centred(filterOf(w), zero)), [index, zeroIndex]);
}

function defineQuantize(node: Node): number[] {
  const spread = spreading(node.int('axis', 1), node.int('block_size', 0));
  const bounds = outputBounds(node, 2, node.type('output_dtype'));
  // It is for the float8 types alone.
  node.flag('saturate');
  const steps = node.derive([...node.inputs], ([x, scale, zero]) =>
    centredSteps(toFloat(x), spread(scale, x), zero ? toFloat(spread(zero, x)) : 0, bounds),
  );
  return giveSteps(node, steps, node.inputs[2], spread);
}

function defineDequantize(node: Node): Run {
  const [axis, block] = [node.int('axis', 1), node.int('block_size', 0)];
  const spread = spreading(axis, block);
  const [stored, scale, zero] = node.inputs;
  // A zero point of several elements may be spread along another axis here.
  const isSpread = zero !== NONE && !node.factsOf(zero).isScalar;
  const steps =
    (isSpread ? undefined : knownSteps(node, {stored, zero})) ??
    node.derive([stored, zero], ([x, point]) => toFloat(centred(x, point && spread(point, x))));
  node.types = [TYPES.float32];
  if (block === 0) node.facts = [{dequantized: {stored, steps, scale, zero, axis}}];
  node.reads(steps, scale);
  return ([x, factor]) => mul(x, spread(factor, x));
}

function defineDynamicQuantize(node: Node): number[] {
  const [scale, signed] = node.deriveSeveral(node.inputs, 2, ([x]) => abi.fitBytes(x));
  const zero = node.derive([signed], ([point]) => add(point, 128));
  const ratios = node.derive([node.inputs[0], scale], ([x, step]) => div(x, step));
  const steps = node.derive([ratios, zero], ([x, point]) =>
    cast(clamp(add(abi.unary(abi.UNARY_ROUND, x), toFloat(point)), 0, 255), 'int32'),
  );
  node.types = [TYPES.uint8, TYPES.float32, TYPES.uint8];
  node.facts = [{unrounded: {ratios, zero, signed}}, {isScalar: true}, {isScalar: true}];
  return [steps, scale, zero];
}

function defineMatMulInteger(node: Node): Run {
  node.types = [TYPES.int32];
  const layer = byteLayer(node, quantizedAt(node, 0, 2), quantizedAt(node, 1, 3), matrixOrder);
  if (layer) {
    node.reads(...layer.slots);
    return multiplying(layer);
  }
  node.prepare(1, ([b, zero]) => centred(b, zero), [1, 3]);
  return ([a, b, zero]) => matmul(centred(a, perRow(zero)), b);
}

function defineQLinearMatMul(node: Node): number[] {
  const bounds = outputBounds(node, 7);
  const [a, aScale, aZero, b, bScale, bZero, scale, zero] = node.inputs;
  const layer = byteLayer(node, quantizedAt(node, 0, 2), quantizedAt(node, 3, 5), matrixOrder);
  const sums = layer
    ? node.derive(layer.slots, multiplying(layer))
    : node.derive(
        [a, aZero, node.derive([b, bZero], ([w, point]) => sub(w, scalar(point)))],
        ([x, point, w]) => matmul(sub(x, scalar(perRow(point)!)), w),
      );
  const steps = node.derive([sums, aScale, bScale, scale, zero], ([y, left, right, own, point]) =>
    requantize(
      y,
      div(mul(scalar(perRow(left)!), scalar(right)), scalar(own)),
      scalar(point),
      bounds,
    ),
  );
  return giveSteps(node, steps, zero);
}

function defineConvInteger(node: Node): Run {
  const convolution = new Convolution(node);
  node.types = [TYPES.int32];
  const layer = convolution.inBytes(node, quantizedAt(node, 0, 2), quantizedAt(node, 1, 3));
  if (layer) {
    node.reads(...layer.slots);
    return (slots) => channelsFirst(convolution.sums(layer, slots));
  }
  prepareFilter(node, 1, 3);
  // In two digits of base 16, so that float32 holds each sum exactly.
  node.prepare(3, ([w]) => abi.unary(abi.UNARY_ROUND, div(w, 16)), [1]);
  node.prepare(1, ([w, high]) => sub(w, mul(high, 16)), [1, 3]);
  return ([input, low, zero, high]) => {
    const x = toFloat(centred(channelsLast(input), zero));
    const sums = (filter: Operand) => cast(convolution.apply(x, filter), 'int32');
    return channelsFirst(add(mul(sums(high), 16), sums(low)));
  };
}

function defineQLinearConv(node: Node): number[] {
  const [convolution, bounds] = [new Convolution(node), outputBounds(node, 7)];
  const [input, xScale, xZero, , filterScale, , scale, zero, bias] = node.inputs;
  const x = quantizedAt(node, 0, 2);
  const layer = convolution.inBytes(node, x, quantizedAt(node, 3, 5));
  if (!layer) prepareFilter(node, 3, 5);
  const sums = layer
    ? node.derive(layer.slots, (slots) => convolution.sums(layer, slots))
    : node.derive(
        [
          knownSteps(node, x) ??
            node.derive([input, xZero], ([q, point]) => toFloat(sub(q, point))),
          node.inputs[3],
        ],
        ([steps, filter]) => convolution.apply(channelsLast(steps), filter),
      );
  const factor = node.derive([xScale, filterScale, scale], ([a, b, own]) => div(mul(a, b), own));
  const steps = node.derive([sums, bias, factor, zero], ([y, term, by, point]) =>
    channelsFirst(requantize(biased(toFloat(y), term && toFloat(term)), by, point, bounds)),
  );
  return giveSteps(node, steps, zero);
}

export const quantizationOps: Record<string, Op> = {
  QuantizeLinear: [2, 3, defineQuantize],
  DequantizeLinear: [2, 3, defineDequantize],
  DynamicQuantizeLinear: [1, 1, defineDynamicQuantize],
  MatMulInteger: [2, 4, defineMatMulInteger],
  QLinearMatMul: [8, 8, defineQLinearMatMul],
  ConvInteger: [2, 4, defineConvInteger],
  QLinearConv: [8, 9, defineQLinearConv],
};
