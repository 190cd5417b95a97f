// The trees, linear models and preprocessing of ai.onnx.ml.
import assert from 'node:assert/strict';
import {test} from 'node:test';

import {Case, agrees} from './onnx-support.mjs';
import {Random, loadOnnxModel, runHere} from './support.mjs';

const reals = (r, count, low = -1, high = 1) => ({
  floats: r.list(count, () => low + r.next() * (high - low)),
});
/** Features that often equal a threshold, and are at times missing. */
const features = (g, r) =>
  g.given(
    r.list(36, () => r.pick(-1, -0.5, 0, 0.5, 1, 0.7, NaN)),
    [9, 4],
  );

/** `targetsOf` gives the targets that a leaf of that tree weighs. */
function forest(r, prefix, targetsOf, low, high) {
  const lists = {};
  const add = (start, row) =>
    Object.entries(row).forEach(([key, value]) => (lists[`${start}_${key}`] ??= []).push(value));
  const modes = r.pick(['LEQ'], ['LT'], ['LEQ', 'LT', 'GTE', 'GT', 'EQ', 'NEQ']);
  for (let treeids = 0; treeids < 4; treeids++) {
    for (let nodeids = 0, count = 1; nodeids < count; nodeids++) {
      const isLeaf = count > 10 || r.int(0, 3) === 0;
      add('nodes', {
        treeids,
        nodeids,
        featureids: r.int(0, 3),
        values: r.int(-2, 2) / 2,
        missing_value_tracks_true: r.int(0, 1),
        modes: isLeaf ? 'LEAF' : `BRANCH_${r.pick(...modes)}`,
        truenodeids: isLeaf ? 0 : count++,
        falsenodeids: isLeaf ? 0 : count++,
      });
      for (const ids of isLeaf ? targetsOf(treeids) : [])
        add(prefix, {treeids, nodeids, ids, weights: low + r.next() * (high - low)});
    }
  }
  for (const key of ['nodes_values', `${prefix}_weights`]) lists[key] = {floats: lists[key]};
  return lists;
}

const TRANSFORMS = ['NONE', 'LOGISTIC', 'SOFTMAX', 'SOFTMAX_ZERO'];

agrees(
  'TreeEnsembleRegressor',
  (g, r) => {
    const n_targets = r.int(1, 3);
    const targetsOf = r.pick(
      () => r.list(n_targets, (i) => i),
      (tree) => [tree % n_targets],
    );
    return g.ml('TreeEnsembleRegressor', [features(g, r)], {
      ...forest(r, 'target', targetsOf, -1, 1),
      n_targets,
      base_values: r.pick(undefined, reals(r, n_targets)),
      aggregate_function: r.pick('SUM', 'AVERAGE', 'MIN', 'MAX'),
      post_transform: r.pick(...TRANSFORMS),
    });
  },
  {rounds: 40},
);

agrees(
  'TreeEnsembleClassifier of three classes',
  (g, r) =>
    g.ml(
      'TreeEnsembleClassifier',
      [features(g, r)],
      {
        ...forest(
          r,
          'class',
          r.pick(
            () => [0, 1, 2],
            (tree) => [tree % 3],
          ),
          -1,
          1,
        ),
        classlabels_int64s: [7, -2, 4],
        base_values: r.pick(undefined, reals(r, 3)),
        post_transform: r.pick(...TRANSFORMS),
      },
      2,
    ),
  {rounds: 20},
);

// Where leaves weigh the second class beside two base values, onnxruntime's scores ignore them.
for (const [leaves, target, counts] of [
  ['first', 0, [0, 1, 2]],
  ['second', 1, [0, 1]],
]) {
  for (const [kind, low, high] of [
    ['votes', 0, 0.25],
    ['margins', -1, 1],
  ]) {
    for (const bases of counts) {
      agrees(
        `TreeEnsembleClassifier with ${kind} for the ${leaves} of two classes, and ${bases} base values`,
        (g, r, seed) =>
          g.ml(
            'TreeEnsembleClassifier',
            [features(g, r)],
            {
              ...forest(r, 'class', () => [target], low, high),
              classlabels_int64s: [5, 3],
              base_values: bases ? reals(r, bases, -0.2, 0.2) : undefined,
              post_transform: TRANSFORMS[seed],
            },
            2,
          ),
        {rounds: 3},
      );
    }
  }
}

// Its label is then 0 or 1 whatever the classes are, so only the scores compare.
agrees(
  'TreeEnsembleClassifier that weighs both of two classes',
  (g, r) =>
    g.ml(
      'TreeEnsembleClassifier',
      [features(g, r)],
      {
        ...forest(r, 'class', () => [0, 1], -1, 1),
        classlabels_int64s: [5, 3],
        base_values: r.pick(undefined, reals(r, 1)),
        post_transform: r.pick(...TRANSFORMS),
      },
      2,
    )[1],
);

agrees(
  'the linear models',
  (g, r) => {
    const [x, targets, post_transform] = [g.some([6, 4]), r.int(1, 3), r.pick(...TRANSFORMS)];
    const model = {
      coefficients: reals(r, 4 * targets),
      intercepts: reals(r, targets),
      post_transform,
    };
    const odds = {
      coefficients: reals(r, 4, -0.05, 0.05),
      intercepts: {floats: [0.5]},
      post_transform: 'PROBIT',
    };
    return [
      g.ml(
        'LinearClassifier',
        [x],
        {...model, classlabels_ints: [7, -2, 4].slice(0, Math.max(targets, 2))},
        2,
      ),
      g.ml('LinearRegressor', [x], {...model, targets}),
      g.ml('LinearRegressor', [g.op('Sign', [x])], odds),
    ];
  },
  {rounds: 24},
);

agrees('preprocessing', (g, r) => {
  const [x, count] = [g.some([5, 4], r.pick('float32', 'int64')), r.pick(1, 4)];
  return [
    g.ml('Scaler', [x], {offset: reals(r, count), scale: reals(r, count)}),
    ['MAX', 'L1', 'L2'].map((norm) => g.ml('Normalizer', [x], {norm})[0]),
    g.ml('Binarizer', [g.some([5, 4])], {threshold: 0.5}),
    g.ml('Imputer', [features(g, r)], {
      imputed_value_floats: reals(r, count),
      replaced_value_float: {f: NaN},
    }),
    g.ml('Imputer', [g.some([5, 4], 'int64')], {
      imputed_value_int64s: r.list(count, (i) => 7 + i),
      replaced_value_int64: -1,
    }),
    g.ml('ArrayFeatureExtractor', [x, g.longs(3, 0)]),
    g.ml('OneHotEncoder', [g.some([5, 2], 'int64')], {cats_int64s: [2, -1, 0]}),
  ];
});

test('a map, and labels that are strings, leave the other outputs usable', async () => {
  const g = new Case(new Random(0));
  const model = {coefficients: {floats: [1, 0, 0, 2]}, intercepts: {floats: [0, 1]}};
  const classlabels_strings = ['cat', 'dog'];
  const [label, scores] = g.ml(
    'LinearClassifier',
    [g.given([3, 4], [1, 2])],
    {...model, classlabels_strings},
    2,
  );
  g.output(g.op('Cast', [label], {to: 8}))
    .output(g.ml('ZipMap', [scores], {classlabels_strings})[0])
    .output(scores);
  g.proto.output[0].type = {tensorType: {elemType: 8}};
  g.proto.output[1].type = {sequenceType: {elemType: {mapType: {keyType: 8}}}};
  assert.deepEqual(await runHere(loadOnnxModel, g.encode(), g.feeds), [
    {shape: [1, 2], dtype: 'float32', values: [3, 9]},
  ]);
});
