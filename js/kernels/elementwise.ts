import type {CastAttrs, ClipByValueAttrs, LeakyReluAttrs, StepAttrs} from '@tensorflow/tfjs-core';

import {ANY, BOOL, COMPLEX, FLOAT, INT, NUMBER, ORDERED, REAL, type Rule, sameAs} from '../dtypes';
import * as abi from '../generated/abi';
import {type Kernel, kernel, listKernel} from '../kernel';
import {real} from '../native/arguments';
import {bridge, tf} from '../native/context';
import type {Operand} from '../native/operand';
import {filled} from './attributes';
import {asFloat, asNumber, castTo, scalar} from './promote';
import {moved, ranked} from './string-pool';

/** An op that has a loop for each dtype of the rule. */
const direct = (name: string, op: number, rule: Rule) =>
  kernel(name, {x: rule}, ({x}) => abi.unary(op, x));

/** An op that is exact on integers. */
const exact = (name: string, op: number, rule = REAL) =>
  kernel(name, {x: rule}, ({x}) => castTo(abi.unary(op, asNumber(x)), x.dtype));

const rounding = (name: string, op: number) =>
  kernel(name, {x: REAL}, ({x}) => (x.dtype === 'float32' ? abi.unary(op, x) : x));

/** A function of floats. As on TF.js's other backends, its result has the input's dtype. */
const analytic = (name: string, op: number) =>
  kernel(name, {x: REAL}, ({x}) => castTo(abi.unary(op, asFloat(x)), x.dtype));

/** `otherwise` is the answer for every integer. */
const classifying = (name: string, op: number, otherwise: 0 | 1) =>
  kernel(name, {x: REAL}, ({x}) =>
    x.dtype === 'float32' ? abi.unary(op, x) : abi.fill('bool', x.shape, otherwise),
  );

const apply = (op: number, a: Operand, b: Operand) =>
  castTo(abi.binary(op, asNumber(a), asNumber(b)), a.dtype);

const arithmetic = (name: string, op: number, rule = REAL) =>
  kernel(name, {a: rule, b: sameAs('a', rule)}, ({a, b}) => apply(op, a, b));

const logical = (name: string, op: number, rule = BOOL) =>
  kernel(name, {a: rule, b: rule}, ({a, b}) => abi.binary(op, a, b));

const comparison = (name: string, op: number, swapped = false) =>
  kernel(name, {a: ORDERED, b: sameAs('a', ORDERED)}, ({a, b}) => {
    if (a.dtype === 'string') [a, b] = ranked(a, b);
    return abi.binary(op, asNumber(swapped ? b : a), asNumber(swapped ? a : b));
  });

/** Saturates, where an int32 scalar would wrap. */
function bound(value: number, x: Operand): Operand {
  const saturated = Math.min(Math.max(value, -(2 ** 31)), 2 ** 31 - 1);
  return scalar(x.dtype === 'float32' ? value : saturated, x.dtype);
}

/** In runs, so that a long list never has many ops waiting. */
function addAll(terms: [Operand, ...Operand[]]): Operand {
  const RUN = 2048;
  const {dtype} = terms[0];
  const runs = Array.from({length: Math.ceil((terms.length - 1) / RUN)}, (_, i) => i * RUN);
  return bridge.fold(terms[0], runs, (sum, first) => {
    const run = runs.length === 1 ? terms : terms.slice(first, first + RUN + 1);
    run[0] = sum;
    return castTo(abi.addN(dtype === 'bool' ? run.map(asNumber) : run), dtype);
  });
}

function clip(x: Operand, low: number, high: number): Operand {
  if (!(low <= high)) throw new Error(`min (${low}) must be less than or equal to max (${high}).`);
  const raised = abi.binary(abi.BINARY_MAXIMUM, x, bound(low, x));
  return abi.binary(abi.BINARY_MINIMUM, raised, bound(high, x));
}

function select(condition: Operand, t: Operand, e: Operand): Operand {
  // A vector of conditions chooses rows.
  const rank = Math.max(t.rank, e.rank);
  if (condition.rank === 1 && rank > 1) {
    condition = condition.alias([condition.size, ...filled(rank - 1, 1)]);
  }
  const dtype = t.dtype === e.dtype ? t.dtype : tf.upcastType(t.dtype, e.dtype);
  return moved([castTo(t, dtype), castTo(e, dtype)], (a, b) => abi.select(condition, a, b));
}

export const elementwiseKernels: Kernel[] = [
  exact('Neg', abi.UNARY_NEG, NUMBER),
  exact('Abs', abi.UNARY_ABS),
  exact('Sign', abi.UNARY_SIGN),
  exact('Square', abi.UNARY_SQUARE),
  exact('Relu', abi.UNARY_RELU),
  exact('Relu6', abi.UNARY_RELU6),
  rounding('Ceil', abi.UNARY_CEIL),
  rounding('Floor', abi.UNARY_FLOOR),
  rounding('Round', abi.UNARY_ROUND),
  kernel('Exp', {x: REAL}, ({x}) => abi.unary(abi.UNARY_EXP, asFloat(x))),
  analytic('Reciprocal', abi.UNARY_RECIPROCAL),
  analytic('Sqrt', abi.UNARY_SQRT),
  analytic('Rsqrt', abi.UNARY_RSQRT),
  analytic('Expm1', abi.UNARY_EXPM1),
  analytic('Log', abi.UNARY_LOG),
  analytic('Log1p', abi.UNARY_LOG1P),
  analytic('Sigmoid', abi.UNARY_SIGMOID),
  analytic('Softplus', abi.UNARY_SOFTPLUS),
  analytic('Elu', abi.UNARY_ELU),
  analytic('Selu', abi.UNARY_SELU),
  analytic('Erf', abi.UNARY_ERF),
  analytic('Sin', abi.UNARY_SIN),
  analytic('Cos', abi.UNARY_COS),
  analytic('Tan', abi.UNARY_TAN),
  analytic('Asin', abi.UNARY_ASIN),
  analytic('Acos', abi.UNARY_ACOS),
  analytic('Atan', abi.UNARY_ATAN),
  analytic('Sinh', abi.UNARY_SINH),
  analytic('Cosh', abi.UNARY_COSH),
  analytic('Tanh', abi.UNARY_TANH),
  analytic('Asinh', abi.UNARY_ASINH),
  analytic('Acosh', abi.UNARY_ACOSH),
  analytic('Atanh', abi.UNARY_ATANH),
  classifying('IsNan', abi.UNARY_IS_NAN, 0),
  classifying('IsInf', abi.UNARY_IS_INF, 0),
  classifying('IsFinite', abi.UNARY_IS_FINITE, 1),
  direct('LogicalNot', abi.UNARY_NOT, BOOL),
  direct('ComplexAbs', abi.UNARY_ABS, COMPLEX),
  kernel('Real', {input: COMPLEX}, ({input}) => abi.unary(abi.UNARY_REAL, input)),
  kernel('Imag', {input: COMPLEX}, ({input}) => abi.unary(abi.UNARY_IMAG, input)),

  arithmetic('Add', abi.BINARY_ADD, NUMBER),
  arithmetic('Sub', abi.BINARY_SUB, NUMBER),
  arithmetic('Multiply', abi.BINARY_MUL, NUMBER),
  arithmetic('RealDiv', abi.BINARY_DIV),
  arithmetic('FloorDiv', abi.BINARY_FLOOR_DIV),
  arithmetic('Mod', abi.BINARY_MOD),
  arithmetic('Minimum', abi.BINARY_MINIMUM),
  arithmetic('Maximum', abi.BINARY_MAXIMUM),
  arithmetic('Pow', abi.BINARY_POW),
  arithmetic('SquaredDifference', abi.BINARY_SQUARED_DIFFERENCE),
  comparison('Equal', abi.BINARY_EQUAL),
  comparison('NotEqual', abi.BINARY_NOT_EQUAL),
  comparison('Less', abi.BINARY_LESS),
  comparison('LessEqual', abi.BINARY_LESS_EQUAL),
  comparison('Greater', abi.BINARY_LESS, true),
  comparison('GreaterEqual', abi.BINARY_LESS_EQUAL, true),
  logical('LogicalAnd', abi.BINARY_AND),
  logical('LogicalOr', abi.BINARY_OR),
  logical('LogicalXor', abi.BINARY_XOR),
  logical('BitwiseAnd', abi.BINARY_AND, INT),
  kernel('Atan2', {a: REAL, b: sameAs('a', REAL)}, ({a, b}) =>
    castTo(abi.binary(abi.BINARY_ATAN2, asFloat(a), asFloat(b)), a.dtype),
  ),
  kernel('Complex', {real: REAL, imag: REAL}, ({real, imag}) =>
    abi.binary(abi.BINARY_COMPLEX, asFloat(real), asFloat(imag)),
  ),
  kernel('Prelu', {x: REAL, alpha: REAL}, ({x, alpha}) =>
    abi.binary(abi.BINARY_PRELU, asFloat(x), asFloat(alpha)),
  ),
  kernel('LeakyRelu', {x: REAL}, ({x}, {alpha}: LeakyReluAttrs) =>
    abi.binary(abi.BINARY_PRELU, asFloat(x), scalar(real(alpha, 'alpha'), 'float32')),
  ),
  kernel('EluGrad', {dy: REAL, y: FLOAT}, ({dy, y}) =>
    abi.binary(abi.BINARY_ELU_BACKPROP, asFloat(dy), y),
  ),
  kernel('Step', {x: REAL}, ({x}, {alpha}: StepAttrs) =>
    apply(abi.BINARY_STEP, x, scalar(real(alpha, 'alpha'), x.dtype)),
  ),
  kernel('ClipByValue', {x: REAL}, ({x}, {clipValueMin, clipValueMax}: ClipByValueAttrs) =>
    castTo(clip(asNumber(x), real(clipValueMin, 'min'), real(clipValueMax, 'max')), x.dtype),
  ),
  listKernel('AddN', NUMBER, addAll),
  kernel('Select', {condition: BOOL, t: ANY, e: ANY}, ({condition, t, e}) =>
    select(condition, t, e),
  ),
  kernel('Cast', {x: ANY}, ({x}, {dtype}: CastAttrs) => castTo(x, dtype)),
];
