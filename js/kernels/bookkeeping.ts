// What the sparse, ragged and string kernels share. They work out indices in JavaScript, and leave
// the moving of elements to the gather kernel.
import * as abi from '../generated/abi';
import {Operand} from '../native/operand';
import {requireRank, withinLimits} from './attributes';
import {integersOf, moved} from './string-pool';

export function vectorOf(x: Operand, name: string): Int32Array {
  requireRank(x, name, 1);
  return integersOf(x);
}

export const newIntegers = (...shape: number[]): Int32Array =>
  new Int32Array(withinLimits(shape).reduce((a, b) => a * b, 1));

export const integers = (values: Int32Array | number[], shape = [values.length]): Operand =>
  Operand.of(Array.isArray(values) ? Int32Array.from(values) : values, shape, 'int32');

export const takeRows = (x: Operand, rows: Int32Array): Operand =>
  moved([x], (source) => abi.gather(source, integers(rows), 0, 0));
