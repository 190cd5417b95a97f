// Changing dtypes on the way into an op and out of it.
import type {DataType} from '@tensorflow/tfjs-core';

import * as abi from '../generated/abi';
import type {Operand} from '../native/operand';

const SCALAR: readonly number[] = [];

export const castTo = (x: Operand, dtype: DataType): Operand =>
  x.dtype === dtype ? x : abi.cast(x, dtype);

export const scalar = (value: number, dtype: DataType): Operand => abi.fill(dtype, SCALAR, value);

export const asFloat = (x: Operand): Operand => castTo(x, 'float32');

/** Arithmetic on bools is done in int32. */
export const asNumber = (x: Operand): Operand => (x.dtype === 'bool' ? abi.cast(x, 'int32') : x);
