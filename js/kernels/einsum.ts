// Einsum as sums, transpositions and one batched matrix product.
import type {EinsumAttrs} from '@tensorflow/tfjs-core';

import {NUMBER} from '../dtypes';
import * as abi from '../generated/abi';
import {type Kernel, listKernel, SpecifiedError} from '../kernel';
import {tf} from '../native/context';
import type {Operand} from '../native/operand';
import {product, requireRank} from './attributes';
import {asNumber} from './promote';

/** A tensor with a label for each axis. */
interface Term {
  x: Operand;
  labels: number[];
}

const sizesOf = ({x, labels}: Term, wanted: number[]) =>
  wanted.map((label) => x.shape[labels.indexOf(label)]!);

const inOrder = ({x, labels}: Term, order: number[]) =>
  abi.transpose(
    x,
    order.map((label) => labels.indexOf(label)),
  );

function sumUnless(needed: (label: number) => boolean, term: Term): Term {
  const axes = term.labels.flatMap((label, axis) => (needed(label) ? [] : [axis]));
  if (axes.length === 0) return term;
  return {x: abi.reduce(abi.REDUCE_SUM, term.x, axes, false), labels: term.labels.filter(needed)};
}

/** Merges each group of labels into one axis. */
const grouped = (term: Term, ...groups: number[][]) =>
  inOrder(term, groups.flat()).alias(groups.map((group) => product(sizesOf(term, group))));

function contract(a: Term, b: Term, isKept: (label: number) => boolean): Term {
  const shared = a.labels.filter((label) => b.labels.includes(label));
  const batch = shared.filter(isKept);
  const summed = shared.filter((label) => !isKept(label));
  const rows = a.labels.filter((label) => !shared.includes(label));
  const columns = b.labels.filter((label) => !shared.includes(label));
  const left = grouped(a, batch, rows, summed);
  const right = grouped(b, batch, summed, columns);
  const result =
    summed.length === 0
      ? abi.binary(abi.BINARY_MUL, left, right)
      : abi.matmul(left, right, false, false);
  return {
    x: result.alias([...sizesOf(a, [...batch, ...rows]), ...sizesOf(b, columns)]),
    labels: [...batch, ...rows, ...columns],
  };
}

/** Numbers the result's labels first, in their order. */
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
  const kept = [...equation.replace(/^[^]*>|\s/g, '')];
  if (new Set(kept).size < kept.length)
    throw new Error(`the result of ${equation} repeats a label.`);
  operands.forEach((x, i) => requireRank(x, `input ${i}`, idDims[i]!.length));
  tf.backend_util.checkEinsumDimSizes(allDims.length, idDims, operands as never);

  const isKept = (label: number) => label < kept.length;
  const [a, b] = operands.map((x, i) =>
    sumUnless((label) => isKept(label) || !!idDims[1 - i]?.includes(label), {
      x: asNumber(x),
      labels: idDims[i]!,
    }),
  );
  return inOrder(
    b ? contract(a!, b, isKept) : a!,
    kept.map((_, label) => label),
  );
}

export const einsumKernels: Kernel[] = [
  listKernel('Einsum', NUMBER, (operands, {equation}: EinsumAttrs) => einsum(operands, equation)),
];
