import type {
  StaticRegexReplaceAttrs,
  StringNGramsAttrs,
  StringSplitAttrs,
  StringToHashBucketFastAttrs,
} from '@tensorflow/tfjs-core';

import {INT, STRING} from '../dtypes';
import {MAX_TENSOR_BYTES} from '../generated/abi';
import {type Kernel, kernel} from '../kernel';
import {integer} from '../native/arguments';
import {tf} from '../native/context';
import {Operand} from '../native/operand';
import {atLeast, listOf, requireRank} from './attributes';
import {integers, vectorOf} from './bookkeeping';
import {bytesOf} from './creation';
import {stringCount, stringsOf} from './string-pool';

const strings = (values: Uint8Array[], shape = [values.length]) =>
  Operand.of(values, shape, 'string');

function tokensOf(text: Uint8Array, delimiters: Uint8Array): Uint8Array[] {
  const tokens: Uint8Array[] = [];
  let start = 0;
  const cut = (end: number, next: number) => {
    stringCount(tokens.push(text.subarray(start, end)));
    start = next;
  };
  text.forEach((byte, at) => {
    if (delimiters.length === 0) cut(at + 1, at + 1);
    else if (delimiters.includes(byte)) cut(at, at + 1);
  });
  if (delimiters.length > 0 && text.length > 0) cut(text.length, 0);
  return tokens;
}

function split(input: Operand, delimiter: Operand, skipEmpty: boolean): Operand[] {
  requireRank(input, 'input', 1);
  requireRank(delimiter, 'delimiter', 0);
  const indices: number[] = [];
  const values: Uint8Array[] = [];
  let widest = 0;
  stringsOf(input).forEach((text, row) => {
    const tokens = tokensOf(text, stringsOf(delimiter)[0]!).filter(
      (token) => !skipEmpty || token.length > 0,
    );
    tokens.forEach((token, column) => {
      indices.push(row, column);
      stringCount(values.push(token));
    });
    widest = Math.max(widest, tokens.length);
  });
  return [integers(indices, [values.length, 2]), strings(values), integers([input.size, widest])];
}

function join(parts: Uint8Array[], separator: Uint8Array): Uint8Array {
  const result = new Uint8Array(
    parts.reduce((sum, part) => sum + separator.length + part.length, -separator.length),
  );
  let at = 0;
  parts.forEach((part, i) => {
    if (i > 0) result.set(separator, at - separator.length);
    result.set(part, at);
    at += part.length + separator.length;
  });
  return result;
}

/** The `count` n-grams of one width in the tokens from `first` to `end`, padded by `pad`. */
interface Run {
  first: number;
  end: number;
  width: number;
  pad: number;
  count: number;
}

/** The runs of each sequence. */
function planNGrams(splits: Int32Array, attrs: StringNGramsAttrs): Run[][] {
  const widths = listOf(attrs.nGramWidths, 'nGramWidths').map((width) =>
    atLeast(width, 1, 'a width'),
  );
  const padWidth = integer(attrs.padWidth, 'padWidth');
  return Array.from(splits.subarray(1), (end, row) => {
    const first = splits[row]!;
    const runs = widths.flatMap((width) => {
      const pad = padWidth < 0 ? width - 1 : Math.min(padWidth, width - 1);
      const count = end - first + 2 * pad - width + 1;
      return count > 0 ? [{first, end, width, pad, count}] : [];
    });
    if (runs.length > 0 || end === first || !attrs.preserveShortSequences) return runs;
    const pad = Math.max(padWidth, 0);
    return [{first, end, width: end - first + 2 * pad, pad, count: 1}];
  });
}

function nGrams(data: Operand, dataSplits: Operand, attrs: StringNGramsAttrs): Operand[] {
  const tokens = stringsOf(data);
  const splits = vectorOf(dataSplits, 'dataSplits');
  const separator = bytesOf(attrs.separator, 'separator');
  const left = bytesOf(attrs.leftPad, 'leftPad');
  const right = bytesOf(attrs.rightPad, 'rightPad');
  if (splits[0]) throw new Error(`First split value must be 0, got ${splits[0]}.`);
  const last = splits.reduce((previous, split) => {
    if (split >= previous && split <= tokens.length) return split;
    throw new Error(`Invalid split value ${split}, must be in [${previous}, ${tokens.length}].`);
  }, 0);
  if (last !== tokens.length)
    throw new Error(`Last split value must be data size. Expected ${tokens.length}, got ${last}.`);
  if (tokens.length === 0) return [strings([]), dataSplits];

  const plan = planNGrams(splits, attrs);
  const sum = (amount: (run: Run) => number) =>
    plan.flat().reduce((total, run) => total + amount(run), 0);
  stringCount(sum(({count}) => count));
  // Each part costs a reference and a separator. The tokens are in at most `width` n-grams each.
  const margin = 8 + separator.length + Math.max(left.length, right.length);
  const bytesIn = ({first, end}: Run) =>
    tokens.slice(first, end).reduce((total, token) => total + token.length, 0);
  if (
    sum(
      (run) =>
        stringCount(run.width) * run.count * margin + Math.min(run.width, run.count) * bytesIn(run),
    ) > MAX_TENSOR_BYTES
  ) {
    throw new Error(`the n-grams are above the limit of ${MAX_TENSOR_BYTES} bytes for one tensor.`);
  }

  const grams: Uint8Array[] = [];
  const ends = plan.map((runs) => {
    for (const {first, end, width, pad, count} of runs) {
      for (let start = first - pad; start < first - pad + count; start++) {
        const parts: Uint8Array[] = [];
        for (let at = start; at < start + width; at++)
          parts.push(at < first ? left : at < end ? tokens[at]! : right);
        grams.push(join(parts, separator));
      }
    }
    return grams.length;
  });
  return [strings(grams), integers([0, ...ends])];
}

function replace(x: Operand, {pattern, rewrite, replaceGlobal}: StaticRegexReplaceAttrs): Operand {
  if (typeof pattern !== 'string' || typeof rewrite !== 'string')
    throw new Error('pattern and rewrite must be strings.');
  const regex = new RegExp(pattern, replaceGlobal ? 'g' : '');
  const {decodeString, encodeString} = tf.util;
  return strings(
    stringsOf(x).map((bytes) => encodeString(decodeString(bytes).replace(regex, rewrite))),
    x.shape,
  );
}

function hash(input: Operand, buckets: number): Operand {
  if (!Number.isSafeInteger(buckets) || buckets < 1) {
    throw new Error(`numBuckets must be at least 1 and an integer, but got ${buckets}.`);
  }
  const bucketOf = (bytes: Uint8Array) =>
    tf.util.fingerPrint64(bytes).modulo(buckets).getLowBitsUnsigned();
  return integers(stringsOf(input).map(bucketOf), input.shape);
}

export const stringKernels: Kernel[] = [
  kernel(
    'StringSplit',
    {input: STRING, delimiter: STRING},
    ({input, delimiter}, {skipEmpty}: StringSplitAttrs) => split(input, delimiter, skipEmpty),
  ),
  kernel(
    'StringNGrams',
    {data: STRING, dataSplits: INT},
    ({data, dataSplits}, attrs: StringNGramsAttrs) => nGrams(data, dataSplits, attrs),
  ),
  kernel('StaticRegexReplace', {x: STRING}, ({x}, attrs: StaticRegexReplaceAttrs) =>
    replace(x, attrs),
  ),
  kernel(
    'StringToHashBucketFast',
    {input: STRING},
    ({input}, {numBuckets}: StringToHashBucketFastAttrs) => hash(input, numBuckets),
  ),
];
