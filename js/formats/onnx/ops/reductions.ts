// Reductions, and the normalisations that are made of them.
import * as abi from '../../../generated/abi';
import type {Operand} from '../../../native/operand';
import {logSoftmax, sumOfSquares} from '../../composites';
import {TYPES} from '../../elements';
import {calculate} from '../../integers';
import {
  add,
  along,
  alongLast,
  axisOf,
  compare,
  div,
  fail,
  inFloat,
  mul,
  numberOf,
  product,
  reduce,
  reshape,
  reverse,
  select,
  sub,
  unary,
  unsqueeze,
  upTo,
} from '../../tensors';
import type {Op} from '../node';
import {listOf} from './layout';

type Reduce = (x: Operand, axes: readonly number[] | undefined, keep: boolean) => Operand;

const by =
  (op: number): Reduce =>
  (x, axes, keep) =>
    reduce(op, x, axes, keep);
const [sum, mean, largest] = [abi.REDUCE_SUM, abi.REDUCE_MEAN, abi.REDUCE_MAX].map(by);
const [abs, sqrt, log, exp, square] = [
  abi.UNARY_ABS,
  abi.UNARY_SQRT,
  abi.UNARY_LOG,
  abi.UNARY_EXP,
  abi.UNARY_SQUARE,
].map(unary);

const reducing = (apply: Reduce, since = 18): Op => [
  1,
  2,
  (node) => {
    const [axesOf, keep, emptyIsNone] = [
      listOf(node, 'axes', 1, since),
      node.flag('keepdims', true),
      node.flag('noop_with_empty_axes'),
    ];
    const type = node.inputType(0);
    return (inputs) => {
      const axes = axesOf(inputs) ?? [];
      return calculate(type, [inputs[0]], (x) =>
        apply(x, axes.length > 0 || emptyIsNone ? axes : undefined, keep),
      );
    };
  },
];

const ofFloats =
  (apply: Reduce): Reduce =>
  (x, axes, keep) =>
    inFloat(x, (y) => apply(y, axes, keep));

const logSumExp: Reduce = (x, axes, keep) => {
  const top = largest(x, axes, true);
  const shift = select(abi.unary(abi.UNARY_IS_FINITE, top), top, 0);
  const total = log(sum(exp(sub(x, shift)), axes, keep));
  return add(total, reshape(shift, total.shape));
};

const extreme = (find: typeof abi.argmax): Op => [
  1,
  1,
  (node) => {
    const [axis, keep, wantsLast] = [
      node.int('axis', 0),
      node.flag('keepdims', true),
      node.flag('select_last_index'),
    ];
    node.types = [TYPES.int64];
    return ([x]) => {
      const at = axisOf(axis, x.rank);
      const index = wantsLast ? sub(x.shape[at] - 1, find(reverse(x, at), at)) : find(x, at);
      return keep ? unsqueeze(index, [at]) : index;
    };
  },
];

/** Before opset 13 these work on all the axes from `axis` on. */
const overRows = (apply: (x: Operand) => Operand): Op => [
  1,
  1,
  (node) => {
    const axis = node.int('axis', node.opset < 13 ? 1 : -1);
    if (node.opset >= 13) return ([x]) => alongLast(x, axis, apply);
    return ([x]) => {
      const at = axisOf(axis, x.rank);
      return reshape(
        apply(x.alias([product(x.shape.slice(0, at)), product(x.shape.slice(at))])),
        x.shape,
      );
    };
  },
];

/** The standardised tensor, its mean, and its standard deviation. */
function standardize(x: Operand, axes: readonly number[], epsilon: number): Operand[] {
  const centre = mean(x, axes, true);
  const centred = sub(x, centre);
  const deviation = sqrt(add(mean(square(centred), axes, true), epsilon));
  return [div(centred, deviation), centre, deviation];
}

const perChannel = (x: Operand, scale: Operand, shift: Operand) =>
  add(mul(x, along(scale, 1, x.rank)), along(shift, 1, x.rank));

export const reductionOps: Record<string, Op> = {
  ReduceSum: reducing(sum, 13),
  ReduceProd: reducing(by(abi.REDUCE_PROD)),
  ReduceMin: reducing(by(abi.REDUCE_MIN)),
  ReduceMax: reducing(largest),
  ReduceMean: reducing((x, axes, keep) => {
    if (x.dtype === 'float32') return mean(x, axes, keep);
    const total = sum(x, axes, keep);
    return div(total, x.size / (total.size || 1));
  }),
  ReduceL1: reducing((x, axes, keep) => sum(abs(x), axes, keep)),
  ReduceL2: reducing(ofFloats((x, axes, keep) => sqrt(sumOfSquares(x, axes, keep)))),
  ReduceSumSquare: reducing(sumOfSquares),
  ReduceLogSum: reducing(ofFloats((x, axes, keep) => log(sum(x, axes, keep)))),
  ReduceLogSumExp: reducing(ofFloats(logSumExp)),
  ArgMax: extreme(abi.argmax),
  ArgMin: extreme(abi.argmin),
  CumSum: [
    2,
    2,
    (node) => {
      const [exclusive, backwards] = [node.flag('exclusive'), node.flag('reverse')];
      const type = node.inputType(0);
      return ([input, axis]) =>
        calculate(type, [input], (x) =>
          abi.scan(abi.REDUCE_SUM, x, axisOf(numberOf(axis), x.rank), exclusive, backwards),
        );
    },
  ],

  Softmax: overRows(abi.softmax),
  LogSoftmax: overRows(logSoftmax),
  Hardmax: overRows((x) =>
    abi.oneHot(abi.argmax(x, x.rank - 1), x.shape[x.rank - 1], x.dtype, 1, 0),
  ),

  BatchNormalization: [
    5,
    5,
    (node) => {
      const epsilon = node.float('epsilon', 1e-5);
      // It is for training alone.
      node.float('momentum', 0);
      if (node.flag('training_mode') || node.outputCount > 1) node.lack('training');
      const isSpatial = node.flag('spatial', true);
      return ([x, ...statistics]) => {
        const [scale, shift, centre, variance] = statistics.map((v) =>
          isSpatial && x.rank > 1 ? along(v, 1, x.rank) : v,
        );
        return abi.batchNorm(x, centre, variance, scale, shift, epsilon);
      };
    },
  ],
  InstanceNormalization: [
    3,
    3,
    (node) => {
      const epsilon = node.float('epsilon', 1e-5);
      return ([x, scale, shift]) =>
        perChannel(standardize(x, upTo(x.rank).slice(2), epsilon)[0], scale, shift);
    },
  ],
  GroupNormalization: [
    3,
    3,
    (node) => {
      const [epsilon, groups] = [node.float('epsilon', 1e-5), node.int('num_groups')];
      // Every float is float32.
      node.type('stash_type');
      return ([x, scale, shift]) => {
        const [y] = standardize(reshape(x, [x.shape[0], groups, -1]), [2], epsilon);
        // Before opset 21 there is one scale for each group.
        return node.opset < 21
          ? reshape(perChannel(y, scale, shift), x.shape)
          : perChannel(reshape(y, x.shape), scale, shift);
      };
    },
  ],
  LayerNormalization: [
    2,
    3,
    (node) => {
      const [axis, epsilon] = [node.int('axis', -1), node.float('epsilon', 1e-5)];
      node.type('stash_type');
      return ([x, scale, shift]) => {
        const [y, centre, deviation] = standardize(
          x,
          upTo(x.rank).slice(axisOf(axis, x.rank)),
          epsilon,
        );
        const result = shift ? add(mul(y, scale), shift) : mul(y, scale);
        return node.outputCount > 1 ? [result, centre, div(1, deviation)] : result;
      };
    },
  ],
  MeanVarianceNormalization: [
    1,
    1,
    (node) => {
      const axes = node.ints('axes') ?? [0, 2, 3];
      return ([x]) => {
        const [, centre, deviation] = standardize(x, axes, 0);
        return div(sub(x, centre), add(deviation, 1e-9));
      };
    },
  ],
  LpNormalization: [
    1,
    1,
    (node) => {
      const [axis, p] = [node.int('axis', -1), node.int('p', 2)];
      if (p !== 1 && p !== 2) fail(`${node.label}: p must be 1 or 2.`);
      return ([x]) => {
        const norm = p === 1 ? sum(abs(x), [axis], true) : sqrt(sumOfSquares(x, [axis], true));
        return div(x, select(compare(abi.BINARY_EQUAL)(norm, 0), 1, norm));
      };
    },
  ],
  LRN: [
    1,
    1,
    (node) => {
      const [size, alpha, beta, bias] = [
        node.int('size'),
        node.float('alpha', 1e-4),
        node.float('beta', 0.75),
        node.float('bias', 1),
      ];
      if (size % 2 === 0) node.lack('an even size');
      return ([x]) => alongLast(x, 1, (y) => abi.lrn(y, (size - 1) / 2, bias, alpha / size, beta));
    },
  ],
};
