import {NUMERIC, sameAs} from '../dtypes';
import * as abi from '../generated/abi';
import {type Kernel, kernel} from '../kernel';

const unary = (name: string, op: number) => kernel(name, {x: NUMERIC}, ({x}) => abi.unary(op, x));

const binary = (name: string, op: number) =>
  kernel(name, {a: NUMERIC, b: sameAs('a')}, ({a, b}) => abi.binary(op, a, b));

export const elementwiseKernels: Kernel[] = [
  unary('Neg', abi.UNARY_NEG),
  unary('Relu', abi.UNARY_RELU),
  unary('Relu6', abi.UNARY_RELU6),
  binary('Add', abi.BINARY_ADD),
  binary('Sub', abi.BINARY_SUB),
  binary('Multiply', abi.BINARY_MUL),
  binary('Minimum', abi.BINARY_MINIMUM),
  binary('Maximum', abi.BINARY_MAXIMUM),
];
