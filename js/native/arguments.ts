// WebAssembly would silently truncate, wrap or zero whatever does not fit a parameter.
import type {DataType} from '@tensorflow/tfjs-core';

import {BOOL, COMPLEX64, FLOAT32, INT32} from '../generated/abi';

export function integer(value: unknown, name: string): number {
  if (typeof value === 'number' && (value | 0) === value) return value;
  const reason = Number.isInteger(value) ? 'is above the limit of 32 bits' : 'must be an integer';
  throw new Error(`${name} ${reason}, but got ${String(value)}.`);
}

export function real(value: unknown, name: string): number {
  if (typeof value === 'number') return value;
  throw new Error(`${name} must be a number, but got ${String(value)}.`);
}

export function dtypeCode(dtype: DataType): number {
  switch (dtype) {
    case 'float32':
      return FLOAT32;
    case 'int32':
      return INT32;
    case 'bool':
      return BOOL;
    case 'complex64':
      return COMPLEX64;
    default:
      throw new Error(`the dtype must be float32, int32, bool or complex64, but got ${dtype}.`);
  }
}

export function dtypeOfCode(code: number): DataType {
  return code === FLOAT32
    ? 'float32'
    : code === INT32
      ? 'int32'
      : code === BOOL
        ? 'bool'
        : 'complex64';
}
