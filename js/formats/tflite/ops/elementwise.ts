// Elementwise ops and reductions.
import * as abi from '../../../generated/abi';
import type {Operand} from '../../../native/operand';
import {gelu, hardSwish, leakyRelu, logSoftmax, sumOfSquares} from '../../composites';
import {calculate, convert} from '../../integers';
import {
  add,
  axisOf,
  binary,
  cast,
  clamp,
  compare,
  div,
  filled,
  inFloat,
  less,
  lessEqual,
  max,
  min,
  mul,
  numberOf,
  numbersOf,
  reduce,
  select,
  sub,
  unary,
} from '../../tensors';
import type {Node, Op} from '../node';

type Apply = (...inputs: Operand[]) => Operand;

const ACTIVATIONS: Apply[] = [
  (x) => x,
  unary(abi.UNARY_RELU),
  (x) => clamp(x, -1, 1),
  unary(abi.UNARY_RELU6),
  unary(abi.UNARY_TANH),
];

/** The fused activation in that field of the options. */
export function activationOf(node: Node, field: number): Apply {
  const code = node.options.byte(field);
  if (code > 1) node.needsFloats();
  return ACTIVATIONS[code] ?? (node.lack(`the activation number ${code}`), ACTIVATIONS[0]);
}

const plain = (count: number, apply: Apply, kind?: Op[3]): Op => [
  count,
  count,
  () => (inputs) => apply(...inputs),
  kind,
];

const arithmetic = (apply: Apply): Op => [
  2,
  2,
  (node) => {
    const [activate, [type]] = [activationOf(node, 0), node.outputTypes];
    return (inputs) => activate(calculate(type, inputs, apply));
  },
];

const reducing = (op: number): Op => [
  2,
  2,
  ({options, outputTypes: [type]}) => {
    const keep = options.flag(0);
    return ([input, axes]) => {
      const apply = (x: Operand) => reduce(op, x, numbersOf(axes), keep);
      return op === abi.REDUCE_MEAN ? inFloat(input, apply) : calculate(type, [input], apply);
    };
  },
];

const UNARY = {
  ABS: abi.UNARY_ABS,
  CEIL: abi.UNARY_CEIL,
  COMPLEX_ABS: abi.UNARY_ABS,
  COS: abi.UNARY_COS,
  ELU: abi.UNARY_ELU,
  EXP: abi.UNARY_EXP,
  FLOOR: abi.UNARY_FLOOR,
  IMAG: abi.UNARY_IMAG,
  LOG: abi.UNARY_LOG,
  LOGICAL_NOT: abi.UNARY_NOT,
  LOGISTIC: abi.UNARY_SIGMOID,
  NEG: abi.UNARY_NEG,
  REAL: abi.UNARY_REAL,
  RELU: abi.UNARY_RELU,
  RELU6: abi.UNARY_RELU6,
  ROUND: abi.UNARY_ROUND,
  RSQRT: abi.UNARY_RSQRT,
  SIGN: abi.UNARY_SIGN,
  SIN: abi.UNARY_SIN,
  SQRT: abi.UNARY_SQRT,
  SQUARE: abi.UNARY_SQUARE,
  TANH: abi.UNARY_TANH,
};

const BINARY = {
  ATAN2: abi.BINARY_ATAN2,
  FLOOR_DIV: abi.BINARY_FLOOR_DIV,
  FLOOR_MOD: abi.BINARY_MOD,
  LOGICAL_AND: abi.BINARY_AND,
  LOGICAL_OR: abi.BINARY_OR,
  BITWISE_XOR: abi.BINARY_XOR,
  POW: abi.BINARY_POW,
  PRELU: abi.BINARY_PRELU,
  SQUARED_DIFFERENCE: abi.BINARY_SQUARED_DIFFERENCE,
};

export const elementwiseOps: Record<string, Op> = {
  ...Object.fromEntries(Object.entries(UNARY).map(([name, op]) => [name, plain(1, unary(op))])),
  ...Object.fromEntries(Object.entries(BINARY).map(([name, op]) => [name, plain(2, binary(op))])),
  ADD: arithmetic(add),
  SUB: arithmetic(sub),
  MUL: arithmetic(mul),
  DIV: arithmetic(div),
  ADD_N: [1, Infinity, () => (inputs) => inputs.reduce((a, b) => add(a, b))],
  MINIMUM: plain(2, min, 'moves'),
  MAXIMUM: plain(2, max, 'moves'),
  EQUAL: plain(2, compare(abi.BINARY_EQUAL)),
  NOT_EQUAL: plain(2, compare(abi.BINARY_NOT_EQUAL)),
  LESS: plain(2, less),
  LESS_EQUAL: plain(2, lessEqual),
  GREATER: plain(2, (a, b) => less(b, a)),
  GREATER_EQUAL: plain(2, (a, b) => lessEqual(b, a)),
  // A vector of conditions picks along the first axis.
  SELECT: plain(
    3,
    (condition, a, b) =>
      select(
        condition.rank === 1 && a.rank > 1
          ? condition.alias([condition.size, ...filled(a.rank - 1, 1)])
          : condition,
        a,
        b,
      ),
    'moves',
  ),
  SELECT_V2: plain(3, select, 'moves'),

  RELU_N1_TO_1: plain(1, ACTIVATIONS[2]),
  RELU_0_TO_1: plain(1, (x) => clamp(x, 0, 1)),
  HARD_SWISH: plain(1, hardSwish),
  LEAKY_RELU: [
    1,
    1,
    ({options}) => {
      const slope = options.float(0);
      return ([x]) => leakyRelu(x, slope);
    },
  ],
  GELU: [
    1,
    1,
    ({options}) => {
      const byTanh = options.flag(0);
      return ([x]) => gelu(x, byTanh);
    },
  ],

  CAST: [
    1,
    1,
    ({outputTypes: [type]}) =>
      ([x]) =>
        convert(x, type),
    'raw',
  ],
  // The conversions of the tensors on either side do the work of these.
  QUANTIZE: plain(1, (x) => cast(x, 'float32')),
  DEQUANTIZE: plain(1, (x) => cast(x, 'float32')),
  DENSIFY: plain(1, (x) => x, 'moves'),

  SUM: reducing(abi.REDUCE_SUM),
  MEAN: reducing(abi.REDUCE_MEAN),
  REDUCE_PROD: reducing(abi.REDUCE_PROD),
  REDUCE_MIN: reducing(abi.REDUCE_MIN),
  REDUCE_MAX: reducing(abi.REDUCE_MAX),
  REDUCE_ALL: reducing(abi.REDUCE_MIN),
  REDUCE_ANY: reducing(abi.REDUCE_MAX),
  ARG_MAX: plain(2, (x, axis) => abi.argmax(x, axisOf(numberOf(axis), x.rank))),
  ARG_MIN: plain(2, (x, axis) => abi.argmin(x, axisOf(numberOf(axis), x.rank))),
  CUMSUM: [
    2,
    2,
    ({options}) => {
      const [exclusive, backwards] = [options.flag(0), options.flag(1)];
      return ([x, axis]) =>
        abi.scan(abi.REDUCE_SUM, x, axisOf(numberOf(axis), x.rank), exclusive, backwards);
    },
  ],

  SOFTMAX: [
    1,
    1,
    ({options}) => {
      const beta = options.float(0);
      return ([x]) => abi.softmax(beta === 1 ? x : mul(x, beta));
    },
  ],
  LOG_SOFTMAX: plain(1, logSoftmax),
  L2_NORMALIZATION: [
    1,
    1,
    (node) => {
      if (node.options.flag(0)) node.lack('an activation');
      return ([x]) => div(x, max(abi.unary(abi.UNARY_SQRT, sumOfSquares(x, [-1], true)), 1e-6));
    },
  ],
  LOCAL_RESPONSE_NORMALIZATION: [
    1,
    1,
    ({options}) => {
      const [radius, bias, alpha, beta] = [
        options.int(0),
        options.float(1),
        options.float(2),
        options.float(3),
      ];
      return ([x]) => abi.lrn(x, radius, bias, alpha, beta);
    },
  ],
};
