import type {
  MultinomialAttrs,
  NonMaxSuppressionV3Attrs,
  NonMaxSuppressionV4Attrs,
  NonMaxSuppressionV5Attrs,
  SearchSortedAttrs,
  TopKAttrs,
  UniqueAttrs,
} from '@tensorflow/tfjs-core';

import {ORDERED, REAL} from '../dtypes';
import * as abi from '../generated/abi';
import {type Kernel, kernel} from '../kernel';
import {tf} from '../native/context';
import type {Operand} from '../native/operand';
import {axisOf, choice} from './attributes';
import {asFloat, asNumber, castTo, scalar} from './promote';
import {moved, ranked} from './string-pool';

function unique(x: Operand, axis: number): Operand[] {
  const [firsts, numbers] = abi.unique(x.dtype === 'string' ? ranked(x)[0] : asNumber(x), axis);
  return [moved([x], (slices) => abi.gather(slices, firsts, axis, 0)), numbers];
}

function searchSorted(sorted: Operand, values: Operand, {side}: SearchSortedAttrs): Operand {
  const dtype = tf.upcastType(tf.upcastType(sorted.dtype, values.dtype), 'int32');
  const right = choice({left: false, right: true}, side, 'side');
  return abi.searchSorted(castTo(sorted, dtype), castTo(values, dtype), right);
}

const BOXES = {boxes: REAL, scores: REAL};

function suppress(
  {boxes, scores}: Record<keyof typeof BOXES, Operand>,
  attrs: NonMaxSuppressionV3Attrs,
  sigma = 0,
) {
  return abi.nonMaxSuppression(
    asFloat(boxes),
    asFloat(scores),
    attrs.maxOutputSize,
    attrs.iouThreshold,
    attrs.scoreThreshold,
    sigma,
  );
}

export const sortingKernels: Kernel[] = [
  kernel('TopK', {x: REAL}, ({x}, {k}: TopKAttrs) => {
    const [values, indices] = abi.topK(asNumber(x), k);
    return [castTo(values, x.dtype), indices];
  }),
  kernel('Unique', {x: ORDERED}, ({x}, {axis}: UniqueAttrs) =>
    unique(x, axisOf(axis ?? 0, x.rank)),
  ),
  kernel(
    'SearchSorted',
    {sortedSequence: REAL, values: REAL},
    ({sortedSequence, values}, attrs: SearchSortedAttrs) =>
      searchSorted(sortedSequence, values, attrs),
  ),
  kernel(
    'NonMaxSuppressionV3',
    BOXES,
    (inputs, attrs: NonMaxSuppressionV3Attrs) => suppress(inputs, attrs)[0],
  ),
  kernel('NonMaxSuppressionV4', BOXES, (inputs, attrs: NonMaxSuppressionV4Attrs) => {
    const [indices] = suppress(inputs, attrs);
    const missing = attrs.padToMaxOutputSize ? attrs.maxOutputSize - indices.size : 0;
    return [abi.pad(indices, [0, missing], 0), scalar(indices.size, 'int32')];
  }),
  kernel('NonMaxSuppressionV5', BOXES, (inputs, attrs: NonMaxSuppressionV5Attrs) =>
    suppress(inputs, attrs, attrs.softNmsSigma),
  ),
  kernel(
    'Multinomial',
    {logits: REAL},
    ({logits}, {numSamples, seed, normalized}: MultinomialAttrs) =>
      abi.multinomial(
        normalized ? asFloat(logits) : abi.softmax(asFloat(logits)),
        numSamples,
        seed,
      ),
  ),
];
