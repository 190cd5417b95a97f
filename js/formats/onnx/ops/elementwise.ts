import * as abi from '../../../generated/abi';
import type {Operand} from '../../../native/operand';
import {gelu, hardSigmoid, hardSwish, leakyRelu} from '../../composites';
import {calculate, convert} from '../../integers';
import {type ElementType, TYPES} from '../../elements';
import {
  add,
  binary,
  cast,
  compare,
  div,
  fail,
  inFloat,
  less,
  lessEqual,
  max,
  min,
  mul,
  numberOf,
  select,
  sub,
  unary,
} from '../../tensors';
import type {Node, Op} from '../node';

type Apply = (...inputs: Operand[]) => Operand;

const plain = (count: number, apply: Apply): Op => [
  count,
  count,
  () => (inputs) => apply(...inputs),
];
const ofOne = (op: number): Op => plain(1, unary(op));
const withAttributes = (define: (node: Node) => (x: Operand) => Operand): Op => [
  1,
  1,
  (node) => {
    const apply = define(node);
    return ([x]) => apply(x);
  },
];

/** For results that may leave the range of their type. */
const wrapping = (count: number, apply: Apply): Op => [
  count,
  count,
  (node) => {
    const type = node.inputType(0);
    return (inputs) => calculate(type, inputs, apply);
  },
];

const testing = (count: number, apply: Apply): Op => [
  count,
  count,
  (node) => {
    node.types = [TYPES.bool];
    return (inputs) => apply(...inputs);
  },
];

const folding = (apply: Apply): Op => [
  1,
  Infinity,
  () => (inputs) => inputs.reduce((a, b) => apply(a, b)),
];

const [abs, expm1, pow] = [unary(abi.UNARY_ABS), unary(abi.UNARY_EXPM1), binary(abi.BINARY_POW)];
const [and, equal] = [binary(abi.BINARY_AND), compare(abi.BINARY_EQUAL)];
const exponential = (x: Operand, alpha: number) => select(less(x, 0), mul(expm1(x), alpha), x);

function power(x: Operand, y: Operand): Operand {
  const isSquare = y.size === 1 && y.rank <= x.rank && (y.base ?? y).values?.[0] === 2;
  if (isSquare) return abi.unary(abi.UNARY_SQUARE, x);
  return x.dtype === y.dtype ? pow(x, y) : inFloat(x, (base) => pow(base, cast(y, 'float32')));
}

function casting(node: Node, type: ElementType | undefined) {
  // It is for the float8 types alone.
  node.flag('saturate');
  node.types = [type];
  const from = node.inputType(0)?.bounds;
  const fits = from && type?.bounds && from[0] >= type.bounds[0] && from[1] <= type.bounds[1];
  return ([x, like]: Operand[]) =>
    type && !fits ? convert(x, type) : cast(x, (like ?? type).dtype);
}

const UNARY = {
  Abs: abi.UNARY_ABS,
  Acos: abi.UNARY_ACOS,
  Acosh: abi.UNARY_ACOSH,
  Asin: abi.UNARY_ASIN,
  Asinh: abi.UNARY_ASINH,
  Atan: abi.UNARY_ATAN,
  Atanh: abi.UNARY_ATANH,
  Ceil: abi.UNARY_CEIL,
  Cos: abi.UNARY_COS,
  Cosh: abi.UNARY_COSH,
  Erf: abi.UNARY_ERF,
  Exp: abi.UNARY_EXP,
  Floor: abi.UNARY_FLOOR,
  Log: abi.UNARY_LOG,
  Not: abi.UNARY_NOT,
  Reciprocal: abi.UNARY_RECIPROCAL,
  Relu: abi.UNARY_RELU,
  Round: abi.UNARY_ROUND,
  Sigmoid: abi.UNARY_SIGMOID,
  Sign: abi.UNARY_SIGN,
  Sin: abi.UNARY_SIN,
  Sinh: abi.UNARY_SINH,
  Softplus: abi.UNARY_SOFTPLUS,
  Sqrt: abi.UNARY_SQRT,
  Tan: abi.UNARY_TAN,
  Tanh: abi.UNARY_TANH,
};

export const elementwiseOps: Record<string, Op> = {
  ...Object.fromEntries(Object.entries(UNARY).map(([name, op]) => [name, ofOne(op)])),
  Neg: wrapping(1, unary(abi.UNARY_NEG)),
  Add: wrapping(2, add),
  Sub: wrapping(2, sub),
  Mul: wrapping(2, mul),
  Div: plain(2, div),
  Pow: wrapping(2, power),
  Mod: [
    2,
    2,
    (node) => {
      const mod = binary(abi.BINARY_MOD);
      if (!node.flag('fmod')) return ([a, b]) => mod(a, b);
      return ([a, b]) => mul(mod(abs(a), abs(b)), abi.unary(abi.UNARY_SIGN, a));
    },
  ],
  Max: folding(max),
  Min: folding(min),
  Sum: folding(add),
  Mean: [
    1,
    Infinity,
    () => (inputs) =>
      div(
        inputs.reduce((a, b) => add(a, b)),
        inputs.length,
      ),
  ],

  And: plain(2, and),
  Or: plain(2, binary(abi.BINARY_OR)),
  Xor: plain(2, binary(abi.BINARY_XOR)),
  BitwiseAnd: plain(2, and),
  BitwiseOr: plain(2, binary(abi.BINARY_OR)),
  BitwiseXor: plain(2, binary(abi.BINARY_XOR)),
  BitwiseNot: wrapping(1, (x) => sub(-1, x)),
  BitShift: [
    2,
    2,
    (node) => {
      const shift = node.choice('direction', {LEFT: mul, RIGHT: div}, '');
      return wrapping(2, (x, bits) => shift(x, pow(2, bits)))[2](node);
    },
  ],

  Equal: testing(2, equal),
  Less: testing(2, less),
  LessOrEqual: testing(2, lessEqual),
  Greater: testing(2, (a, b) => less(b, a)),
  GreaterOrEqual: testing(2, (a, b) => lessEqual(b, a)),
  IsNaN: testing(1, unary(abi.UNARY_IS_NAN)),
  IsInf: [
    1,
    1,
    (node) => {
      // NaN equals nothing.
      const [low, high] = [
        node.flag('detect_negative', true) ? -Infinity : NaN,
        node.flag('detect_positive', true) ? Infinity : NaN,
      ];
      return testing(1, (x) => abi.binary(abi.BINARY_OR, equal(x, low), equal(x, high)))[2](node);
    },
  ],
  Where: [
    3,
    3,
    (node) => {
      node.types = [node.inputType(1)];
      return ([condition, a, b]) => select(condition, a, b);
    },
  ],

  Cast: [1, 1, (node) => casting(node, node.type('to') ?? node.absent('to'))],
  CastLike: [2, 2, (node) => casting(node, node.inputType(1))],
  Identity: plain(1, (x) => x),
  Dropout: [
    1,
    3,
    (node) => {
      // Neither has an effect outside training.
      node.float('ratio', 0);
      node.int('seed', 0);
      node.types = [undefined, node.opset >= 10 ? TYPES.bool : undefined];
      return ([x, ratio, training]) => {
        if (training && numberOf(training) && (!ratio || numberOf(ratio)))
          fail('training is not supported.');
        return [x, abi.fill(node.opset >= 10 ? 'bool' : x.dtype, x.shape, 1)];
      };
    },
  ],

  Clip: [
    1,
    3,
    (node) => {
      const fixed = (name: string) =>
        node.opset < 11 && node.has(name) ? node.float(name) : undefined;
      const [least, most] = [fixed('min'), fixed('max')];
      return ([x, givenLow, givenHigh]) => {
        const [low, high] = [givenLow ?? least, givenHigh ?? most];
        const floored = low === undefined ? x : max(x, low);
        return high === undefined ? floored : min(floored, high);
      };
    },
  ],
  PRelu: plain(2, (x, slope) =>
    x.dtype === 'int32'
      ? select(less(x, 0), mul(x, slope), x)
      : abi.binary(abi.BINARY_PRELU, x, slope),
  ),
  LeakyRelu: withAttributes((node) => {
    const alpha = node.float('alpha', 0.01);
    return (x) => leakyRelu(x, alpha);
  }),
  Elu: withAttributes((node) => {
    const alpha = node.float('alpha', 1);
    return alpha === 1 ? unary(abi.UNARY_ELU) : (x) => exponential(x, alpha);
  }),
  Selu: withAttributes((node) => {
    const [alpha, gamma] = [node.float('alpha', 1.6732632), node.float('gamma', 1.050701)];
    return (x) => mul(exponential(x, alpha), gamma);
  }),
  Celu: withAttributes((node) => {
    const alpha = node.float('alpha', 1);
    return (x) => add(max(x, 0), min(mul(expm1(div(x, alpha)), alpha), 0));
  }),
  HardSigmoid: withAttributes((node) => {
    const [alpha, beta] = [node.float('alpha', 0.2), node.float('beta', 0.5)];
    return (x) => hardSigmoid(x, alpha, beta);
  }),
  HardSwish: plain(1, hardSwish),
  Gelu: withAttributes((node) => {
    const byTanh = node.choice('approximate', {none: false, tanh: true});
    return (x) => gelu(x, byTanh);
  }),
  Mish: plain(1, (x) => mul(x, abi.unary(abi.UNARY_TANH, abi.unary(abi.UNARY_SOFTPLUS, x)))),
  Softsign: plain(1, (x) => div(x, add(abs(x), 1))),
  ThresholdedRelu: withAttributes((node) => {
    const alpha = node.float('alpha', 1);
    return (x) => select(less(alpha, x), x, 0);
  }),
  Shrink: withAttributes((node) => {
    const [bias, lambda] = [node.float('bias', 0), node.float('lambd', 0.5)];
    return (x) =>
      inFloat(x, (y) =>
        select(less(y, -lambda), add(y, bias), select(less(lambda, y), sub(y, bias), 0)),
      );
  }),
};
