// WebAssembly would silently truncate, wrap or zero whatever does not fit a parameter.
import type {DataType} from '@tensorflow/tfjs-core';

import {COMPLEX64, DTYPE_NAMES} from '../generated/constants';

const DTYPES = /* @__PURE__ */ DTYPE_NAMES.slice(0, COMPLEX64 + 1);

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
  const code = DTYPES.indexOf(dtype);
  if (code >= 0) return code;
  throw new Error(
    `the dtype must be ${DTYPES.slice(0, -1).join(', ')} or ${DTYPES.at(-1)}, but got ${dtype}.`,
  );
}

/** An error's message, without the name of the C function that refused. */
export const causeOf = (error: unknown): string =>
  (error as Error).message.replace(/^kestrel_\w+: /, '');
