import * as abi from '../../../generated/abi';
import {nonZero, reverseSequence} from '../../composites';
import {
  add,
  clamp,
  counting,
  gather,
  integers,
  moveAxis,
  numberOf,
  numbersOf,
  reshape,
  select,
  sliceAxis,
  stack,
  broadcastTo,
} from '../../tensors';
import type {Op} from '../node';

/** The lists of picks are padded with zeros, and the last output is their length. */
const suppressing = (isSoft: boolean): Op => [
  isSoft ? 6 : 5,
  isSoft ? 6 : 5,
  () =>
    ([boxes, scores, ...numbers]) => {
      const [most, overlap, least, sigma = 0] = numbers.map(numberOf);
      const [indices, picked] = abi.nonMaxSuppression(boxes, scores, most, overlap, least, sigma);
      const lists = (isSoft ? [indices, picked] : [indices]).map((list) =>
        abi.pad(list, [0, most - list.size], 0),
      );
      return [...lists, integers([indices.size], [])];
    },
];

export const indexingOps: Record<string, Op> = {
  GATHER: [
    2,
    2,
    ({options}) => {
      const [axis, batchAxes] = [options.int(0), options.int(1)];
      return ([x, indices]) =>
        gather(x, indices, axis, batchAxes < 0 ? batchAxes + indices.rank : batchAxes);
    },
    'moves',
  ],
  EMBEDDING_LOOKUP: [
    2,
    2,
    () =>
      ([ids, table]) =>
        gather(table, ids, 0),
    'moves',
  ],
  GATHER_ND: [
    2,
    2,
    () =>
      ([x, indices]) =>
        abi.gatherNd(x, indices),
    'moves',
  ],
  SCATTER_ND: [
    3,
    3,
    () =>
      ([indices, updates, shape]) =>
        abi.scatterNd(
          abi.fill(updates.dtype, numbersOf(shape), 0),
          indices,
          updates,
          updates.dtype !== 'bool',
        ),
  ],
  SPARSE_TO_DENSE: [
    4,
    4,
    () =>
      ([given, shape, values, other]) => {
        const indices = given.rank === 2 ? given : reshape(given, [given.size, 1]);
        return abi.scatterNd(
          broadcastTo(other, numbersOf(shape)),
          indices,
          broadcastTo(values, [indices.shape[0]]),
          false,
        );
      },
    'moves',
  ],
  DYNAMIC_UPDATE_SLICE: [
    3,
    3,
    () =>
      ([x, update, starts]) => {
        const places = update.shape.map((size, axis) => {
          const start = clamp(reshape(sliceAxis(starts, 0, axis, 1), []), 0, x.shape[axis] - size);
          return broadcastTo(add(counting(size, axis, x.rank), start), update.shape);
        });
        return abi.scatterNd(x, stack(places, -1), update, false);
      },
    'moves',
  ],
  SEGMENT_SUM: [
    2,
    2,
    () =>
      ([x, ids]) =>
        abi.segmentSum(x, ids, (numbersOf(ids).at(-1) ?? -1) + 1),
  ],
  UNSORTED_SEGMENT_SUM: [
    3,
    3,
    () =>
      ([x, ids, count]) =>
        abi.segmentSum(x, ids, numberOf(count)),
  ],
  ONE_HOT: [
    4,
    4,
    ({options}) => {
      const axis = options.int(0);
      return ([indices, depth, on, off]) =>
        moveAxis(
          select(
            abi.oneHot(indices, numberOf(depth), 'bool', 1, 0),
            reshape(on, []),
            reshape(off, []),
          ),
          -1,
          axis,
        );
    },
  ],
  WHERE: [
    1,
    1,
    () =>
      ([x]) =>
        nonZero(x),
  ],
  UNIQUE: [
    1,
    1,
    () =>
      ([x]) => {
        const [firsts, numbers] = abi.unique(x, 0);
        return [gather(x, firsts, 0), numbers];
      },
    'moves',
  ],
  TOPK_V2: [
    2,
    2,
    () =>
      ([x, k]) =>
        abi.topK(x, numberOf(k)),
    'moves',
  ],
  REVERSE_SEQUENCE: [
    2,
    2,
    ({options}) => {
      const [timeAxis, batchAxis] = [options.int(0), options.int(1)];
      return ([x, lengths]) => reverseSequence(x, lengths, batchAxis, timeAxis);
    },
    'moves',
  ],
  NON_MAX_SUPPRESSION_V4: suppressing(false),
  NON_MAX_SUPPRESSION_V5: suppressing(true),
};
