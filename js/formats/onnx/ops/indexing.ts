import * as abi from '../../../generated/abi';
import type {Operand} from '../../../native/operand';
import {gatherBytes} from '../../bytes';
import {nonZero, reverseSequence} from '../../composites';
import {TYPES} from '../../elements';
import type {Run} from '../../program';
import {
  add,
  mul,
  axisOf,
  broadcastTo,
  cast,
  concat,
  counting,
  fail,
  filled,
  gather,
  integers,
  moveAxis,
  numberOf,
  numbersOf,
  product,
  reshape,
  select,
  sliceAxis,
  sub,
  upTo,
  wrapped,
} from '../../tensors';
import type {Node, Op} from '../node';

const REDUCTIONS = {
  none: undefined,
  add: abi.REDUCE_SUM,
  mul: abi.REDUCE_PROD,
  min: abi.REDUCE_MIN,
  max: abi.REDUCE_MAX,
};

const wrappedAlong = (indices: Operand, x: Operand, axis: number) =>
  wrapped(indices, x.shape[axisOf(axis, x.rank)]);

/** For rows of indices into the axes of `x` from `first` on. */
const wrappedRows = (rows: Operand, x: Operand, first = 0) =>
  wrapped(rows, integers(x.shape.slice(first, first + rows.shape[axisOf(-1, rows.rank)])));

function defineScatter(node: Node): Run {
  const [axis, op] = [node.int('axis', 0), node.choice('reduction', REDUCTIONS)];
  return ([x, indices, updates]) =>
    abi.scatterElements(
      x,
      wrappedAlong(indices, x, axis),
      updates,
      axisOf(axis, x.rank),
      op !== undefined,
      op ?? 0,
    );
}

/** Reverses the order of integers too, with no overflow. */
const flipped = (x: Operand) => (x.dtype === 'int32' ? sub(-1, x) : abi.unary(abi.UNARY_NEG, x));

function defineUnique(node: Node): Run {
  const isSorted = node.flag('sorted', true);
  const axis = node.has('axis') ? node.int('axis') : undefined;
  node.types = [undefined, TYPES.int64, TYPES.int64, TYPES.int64];
  return ([input]) => {
    const x = axis === undefined ? reshape(input, [input.size]) : input;
    const at = axisOf(axis ?? 0, x.rank);
    let [firsts, numbers] = abi.unique(x, at);
    if (isSorted && firsts.size > 0) {
      const rows = reshape(moveAxis(gather(x, firsts, at), at, 0), [firsts.size, -1]);
      const [values, width] = [numbersOf(rows), rows.shape[1]];
      const order = upTo(firsts.size).sort((a, b) => {
        const i = upTo(width).find((k) => values[a * width + k] !== values[b * width + k]) ?? 0;
        return values[a * width + i] - values[b * width + i];
      });
      const places = filled(order.length, 0);
      order.forEach((number, place) => (places[number] = place));
      [firsts, numbers] = [
        gather(firsts, integers(order), 0),
        gather(integers(places), numbers, 0),
      ];
    }
    return [
      gather(x, firsts, at),
      firsts,
      numbers,
      abi.bincount(numbers, integers([]), firsts.size),
    ];
  };
}

function defineSuppression(node: Node): Run {
  const isCentred = node.flag('center_point_box');
  node.types = [TYPES.int64];
  return ([given, scores, limit, overlap, least]) => {
    if (given.rank !== 3 || scores.rank !== 3) fail('boxes and scores must have rank 3.');
    const most = limit?.size ? Math.max(numberOf(limit), 0) : 0;
    const floor = least?.size ? numberOf(least) : -Infinity;
    // ONNX suppresses above its threshold, and the engine from it on.
    const threshold = (overlap?.size ? numberOf(overlap) : 0) * (1 + 2 ** -24) + Number.MIN_VALUE;
    const [centres, sides] = [0, 2].map((first) => sliceAxis(given, 2, first, 2));
    const corners = () =>
      concat(
        [-0.5, 0.5].map((half) => add(centres, mul(sides, half))),
        2,
      );
    const boxes =
      threshold > 1 ? abi.fill('float32', given.shape, 0) : isCentred ? corners() : given;
    abi.compute(boxes);
    abi.compute(scores);
    const rows: number[] = [];
    for (const image of upTo(scores.size && scores.shape[0])) {
      const own = reshape(sliceAxis(boxes, 0, image, 1), [boxes.shape[1], 4]);
      for (const label of upTo(scores.shape[1])) {
        const ratings = abi.slice(scores, [image, label, 0], [1, 1, scores.shape[2]], [1, 1, 1]);
        const [picked] = abi.nonMaxSuppression(
          own,
          reshape(ratings, [-1]),
          most,
          Math.min(threshold, 1),
          floor,
          0,
        );
        for (const box of numbersOf(picked)) rows.push(image, label, box);
      }
    }
    return integers(rows, [rows.length / 3, 3]);
  };
}

// These are apart, so that they hold nothing of the file.
const gathering =
  (axis: number): Run =>
  ([x, indices]) =>
    gather(x, wrappedAlong(indices, x, axis), axis);
const gatheringBytes =
  (rows: number, isSigned: boolean): Run =>
  ([words, indices]) =>
    gatherBytes(reshape(words, [rows, -1]), wrapped(indices, rows), isSigned);

export const indexingOps: Record<string, Op> = {
  Gather: [
    2,
    2,
    (node) => {
      const axis = node.int('axis', 0);
      const bytes = node.factsOf(node.inputs[0]).constant?.bytes;
      if (axis !== 0 || bytes?.shape.length !== 2 || bytes.shape[1] % 4 !== 0) {
        return gathering(axis);
      }
      // A table of embeddings stays bytes.
      node.prepare(0, () => bytes.words(), []);
      return gatheringBytes(bytes.shape[0], bytes.isSigned);
    },
  ],
  GatherElements: [
    2,
    2,
    (node) => {
      const axis = node.int('axis', 0);
      return ([x, indices]) =>
        abi.gatherElements(x, wrappedAlong(indices, x, axis), axisOf(axis, x.rank));
    },
  ],
  GatherND: [
    2,
    2,
    (node) => {
      const batchAxes = node.int('batch_dims', 0);
      return ([x, indices]) => {
        const shape = [...indices.shape.slice(0, -1), 1];
        const batches = upTo(axisOf(batchAxes, indices.rank)).map((axis) =>
          broadcastTo(counting(shape[axis], axis, shape.length), shape),
        );
        return abi.gatherNd(x, concat([...batches, wrappedRows(indices, x, batchAxes)], -1));
      };
    },
  ],
  Scatter: [3, 3, defineScatter],
  ScatterElements: [3, 3, defineScatter],
  ScatterND: [
    3,
    3,
    (node) => {
      const op = node.choice('reduction', REDUCTIONS);
      return ([x, indices, updates]) => {
        const rows = wrappedRows(indices, x);
        if (op === undefined || op === abi.REDUCE_SUM)
          return abi.scatterNd(x, rows, updates, op !== undefined);
        const outer = x.shape.slice(0, rows.shape[rows.rank - 1]);
        const numbers = abi.gatherNd(reshape(counting(product(outer), 0, 1), outer), rows);
        const matrix = reshape(x, [product(outer), product(x.shape.slice(outer.length))]);
        const slices = reshape(updates, [numbers.size, matrix.shape[1]]);
        const places = broadcastTo(reshape(numbers, [numbers.size, 1]), slices.shape);
        return reshape(abi.scatterElements(matrix, places, slices, 0, true, op), x.shape);
      };
    },
  ],
  OneHot: [
    3,
    3,
    (node) => {
      const axis = node.int('axis', -1);
      node.types = [node.inputType(2)];
      return ([indices, given, values]) => {
        const depth = Math.trunc(numberOf(given));
        const isHot = abi.oneHot(wrapped(cast(indices, 'int32'), depth), depth, 'bool', 1, 0);
        const [off, on] = [0, 1].map((i) => reshape(sliceAxis(values, 0, i, 1), []));
        return moveAxis(select(isHot, on, off), -1, axis);
      };
    },
  ],
  NonZero: [
    1,
    1,
    (node) => {
      node.types = [TYPES.int64];
      return ([x]) => moveAxis(nonZero(x.rank === 0 ? reshape(x, [1]) : x), 1, 0);
    },
  ],
  Compress: [
    2,
    2,
    (node) => {
      const axis = node.has('axis') ? node.int('axis') : undefined;
      return ([x, condition]) => {
        const kept = nonZero(condition);
        return gather(
          axis === undefined ? reshape(x, [x.size]) : x,
          reshape(kept, [kept.size]),
          axis ?? 0,
        );
      };
    },
  ],
  ReverseSequence: [
    2,
    2,
    (node) => {
      const [batchAxis, timeAxis] = [node.int('batch_axis', 1), node.int('time_axis', 0)];
      return ([x, lengths]) => reverseSequence(x, lengths, batchAxis, timeAxis);
    },
  ],
  TopK: [
    1,
    2,
    (node) => {
      const [axis, fixed] = [node.int('axis', -1), node.opset < 10 ? node.int('k') : undefined];
      const order = node.flag('largest', true) ? (x: Operand) => x : flipped;
      // An unsorted result may be in any order.
      node.flag('sorted');
      node.types = [undefined, TYPES.int64];
      return ([x, k]) => {
        const [values, indices] = abi.topK(
          order(moveAxis(x, axis, -1)),
          fixed ?? numberOf(k ?? fail('it has no k.')),
        );
        return [order(values), indices].map((y) => moveAxis(y, -1, axis));
      };
    },
  ],
  Unique: [1, 1, defineUnique],
  NonMaxSuppression: [2, 5, defineSuppression],
};
