// The integer types of a file, as int32 stands for them.
import * as abi from '../generated/abi';
import type {Operand} from '../native/operand';
import type {ElementType} from './elements';
import {add, cast, less, mul, reduce, sub} from './tensors';

/** The least and the greatest value of an integer type. */
export type Bounds = readonly [low: number, high: number];

export const INT8: Bounds = [-128, 127];
export const UINT8: Bounds = [0, 255];
export const INT16: Bounds = [-32768, 32767];
export const UINT16: Bounds = [0, 65535];

/** Wraps integers around as their narrow type would. */
export function narrowed(x: Operand, bounds: Bounds | undefined): Operand {
  if (bounds === undefined || x.dtype !== 'int32') return x;
  const [low, high] = bounds;
  const mask = abi.fill('int32', [], high - low);
  return add(abi.binary(abi.BINARY_AND, sub(x, low), mask), low);
}

/** Fails, at once or in its readers, if any flag is set. */
function unlessBeyondInt32(y: Operand, flags: Operand): Operand {
  if (flags.size === 0) return y;
  const zero = abi.narrow(
    mul(cast(reduce(abi.REDUCE_MAX, flags, undefined, false), 'float32'), 2 ** 32),
  );
  return abi.binary(abi.BINARY_ADD, y, zero);
}

/**
 * Integer arithmetic as in that type: a narrow one wraps around, and a wide one fails where int32
 * would. The same work in floats tells where that is.
 */
export function calculate(
  type: ElementType | undefined,
  inputs: Operand[],
  apply: (...inputs: Operand[]) => Operand,
): Operand {
  const y = apply(...inputs);
  if (!type?.isWide || y.dtype !== 'int32' || (y.base ?? y).values)
    return narrowed(y, type?.bounds);
  const error = sub(apply(...inputs.map((x) => cast(x, 'float32'))), cast(y, 'float32'));
  return unlessBeyondInt32(y, less(2 ** 30, abi.unary(abi.UNARY_ABS, error)));
}

export function convert(x: Operand, {dtype, bounds, isWide}: ElementType): Operand {
  const y = narrowed(cast(x, dtype), bounds);
  return isWide && x.dtype === 'float32'
    ? unlessBeyondInt32(y, less(2 ** 31 - 128, abi.unary(abi.UNARY_ABS, x)))
    : y;
}
