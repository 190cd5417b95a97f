import type {EinsumAttrs} from '@tensorflow/tfjs-core';

import {NUMBER} from '../dtypes';
import * as abi from '../generated/abi';
import {type Kernel, listKernel, SpecifiedError} from '../kernel';
import {tf} from '../native/context';
import type {Operand} from '../native/operand';
import {requireRank} from './attributes';
import {asNumber} from './promote';

/** Numbers the labels. The specs of tfjs-core fix the wording of this parser's errors. */
function parse(equation: string, count: number) {
  try {
    return tf.backend_util.decodeEinsumEquation(equation, count);
  } catch (cause) {
    throw new SpecifiedError((cause as Error).message, {cause});
  }
}

function einsum(operands: Operand[], equation: string): Operand {
  if (typeof equation !== 'string') throw new Error('the equation must be a string.');
  const {allDims, idDims} = parse(equation, operands.length);
  operands.forEach((x, i) => requireRank(x, `input ${i}`, idDims[i]!.length));
  const kept = equation.replace(/\s/g, '').split('->')[1]!.split('');
  return abi.einsum(
    operands.map(asNumber),
    idDims.flat(),
    kept.map((label) => allDims.indexOf(label)),
  );
}

export const einsumKernels: Kernel[] = [
  listKernel('Einsum', NUMBER, (operands, {equation}: EinsumAttrs) => einsum(operands, equation)),
];
