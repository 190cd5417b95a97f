// Kernels that make a tensor from attributes or from a shape.
import type {FillAttrs, LinSpaceAttrs, OneHotAttrs, RangeAttrs} from '@tensorflow/tfjs-core';

import {INT, NUMBER} from '../dtypes';
import * as abi from '../generated/abi';
import {type Kernel, kernel} from '../kernel';
import {real} from '../native/arguments';
import {tf} from '../native/context';
import {Operand} from '../native/operand';
import {atLeast, requireRank} from './attributes';
import {integersOf, StringPool} from './string-pool';

/** TF.js lets a boolean stand for a number. */
export const numberOf = (value: unknown, name: string): number =>
  typeof value === 'boolean' ? Number(value) : real(value, name);

export function bytesOf(value: unknown, name: string): Uint8Array {
  if (typeof value === 'string') return tf.util.encodeString(value);
  if (value instanceof Uint8Array) return value;
  throw new Error(`${name} must be a string, but got ${String(value)}.`);
}

function fill({shape, value, dtype}: FillAttrs): Operand {
  dtype ??= tf.util.inferDtype(value);
  if (dtype !== 'string') return abi.fill(dtype, shape, numberOf(value, 'value'));
  const pool = new StringPool();
  return pool.decode(abi.fill('int32', shape, pool.add(bytesOf(value, 'value'))));
}

function range({start, stop, step, dtype}: RangeAttrs): Operand {
  const distance = real(stop, 'stop') - real(start, 'start');
  // tf.range counts down by its default step.
  if (distance < 0 && step === 1) step = -1;
  const count = Math.ceil(distance / real(step, 'step'));
  if (!Number.isFinite(count)) {
    throw new Error(`steps of ${step} do not lead from ${start} to ${stop}.`);
  }
  return abi.range(dtype ?? 'float32', start, step, Math.max(count, 0));
}

function linSpace({start, stop, num}: LinSpaceAttrs): Operand {
  const distance = real(stop, 'stop') - real(start, 'start');
  return abi.range('float32', start, atLeast(num, 1, 'num') > 1 ? distance / (num - 1) : 0, num);
}

function broadcastShapes(s0: Operand, s1: Operand): Operand {
  const [a, b] = [s0, s1].map((shape) => {
    requireRank(shape, 'a shape', 1);
    return Array.from(integersOf(shape));
  });
  const shape = tf.backend_util.assertAndGetBroadcastShape(a!, b!);
  return Operand.of(Int32Array.from(shape), [shape.length], 'int32');
}

export const creationKernels: Kernel[] = [
  kernel('Fill', {}, (_, attrs: FillAttrs) => fill(attrs)),
  kernel('ZerosLike', {x: NUMBER}, ({x}) => abi.fill(x.dtype, x.shape, 0)),
  kernel('OnesLike', {x: NUMBER}, ({x}) => abi.fill(x.dtype, x.shape, 1)),
  kernel('Range', {}, (_, attrs: RangeAttrs) => range(attrs)),
  kernel('LinSpace', {}, (_, attrs: LinSpaceAttrs) => linSpace(attrs)),
  kernel('OneHot', {indices: INT}, ({indices}, {depth, dtype, onValue, offValue}: OneHotAttrs) =>
    abi.oneHot(
      indices,
      depth,
      dtype ?? 'int32',
      numberOf(onValue, 'onValue'),
      numberOf(offValue, 'offValue'),
    ),
  ),
  kernel('BroadcastArgs', {s0: INT, s1: INT}, ({s0, s1}) => broadcastShapes(s0, s1)),
];
