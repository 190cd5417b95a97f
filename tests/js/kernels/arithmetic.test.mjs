import {agrees, runKernel, tf} from './support.mjs';

const FLOAT_FUNCTIONS =
  `ceil floor exp expm1 log log1p sqrt rsqrt reciprocal sigmoid softplus elu selu
  erf sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh`.split(/\s+/);
const EXACT_FUNCTIONS = 'neg abs sign square relu relu6 round step isNaN isInf isFinite'.split(' ');

for (const op of [...FLOAT_FUNCTIONS, ...EXACT_FUNCTIONS]) {
  agrees(op, (r) => [tf[op](r.tensor()), tf[op](r.awkward(r.shape(1)))], {rounds: 8});
}
agrees('unary ops on int32', (r) =>
  EXACT_FUNCTIONS.map((op) => tf[op](r.tensor(r.shape(2), 'int32', -9, 9))),
);

function operands(r, make) {
  const shape = r.shape(r.int(0, 7));
  return [make(r.within(shape)), make(r.within(shape))];
}

const COMPARISONS = 'equal notEqual less lessEqual greater greaterEqual'.split(' ');
for (const op of [
  'add',
  'sub',
  'mul',
  'div',
  'minimum',
  'maximum',
  'squaredDifference',
  'atan2',
  'prelu',
  ...COMPARISONS,
]) {
  agrees(op, (r) => [tf[op](...operands(r, r.numbers)), tf[op](r.awkward([40]), r.awkward([40]))]);
}
agrees('mod', (r) => tf.mod(...operands(r, r.numbers)));
agrees('floorDiv', (r) => tf.floorDiv(...operands(r, (shape) => r.tensor(shape, 'int32'))));
agrees('pow', (r) => tf.pow(...operands(r, r.numbers)));
agrees('bitwiseAnd', (r) => tf.bitwiseAnd(...r.list(2, () => r.tensor([37], 'int32', -1e9, 1e9))));
agrees('comparing strings', (r) =>
  COMPARISONS.map((op) => tf[op](r.tensor([3, 1], 'string'), r.tensor([4], 'string'))),
);
agrees('logic', (r) => {
  const [a, b] = operands(r, (shape) => r.tensor(shape, 'bool'));
  return [tf.logicalAnd(a, b), tf.logicalOr(a, b), tf.logicalXor(a, b), tf.logicalNot(a)];
});
agrees('where', (r) => {
  const shape = r.shape();
  return tf.where(r.tensor(r.within(shape), 'bool'), r.reals(shape), r.reals(r.within(shape)));
});
agrees('cast', (r) =>
  ['float32', 'int32', 'bool'].flatMap((dtype) =>
    [r.reals(), r.awkward([9]), r.tensor([9], 'float32', -1e10, 1e10)].map((x) =>
      tf.cast(x, dtype),
    ),
  ),
);
agrees('clipByValue and leakyRelu', (r) =>
  [r.numbers(), r.awkward([20])].flatMap((x) => [
    tf.clipByValue(x, -1.5, r.pick(2.5, Infinity)),
    tf.leakyRelu(x, 0.3),
  ]),
);
agrees('addN', (r) => {
  const first = r.numbers();
  return tf.addN([first, ...r.list(r.int(0, 20), () => r.tensor(first.shape, first.dtype))]);
});
agrees('EluGrad', (r) => runKernel('EluGrad', {dy: r.tensor([19]), y: r.tensor([19])}));

const complex = (r, shape) => tf.complex(r.tensor(shape), r.tensor(shape));
agrees('complex arithmetic', (r) => {
  // The cpu backend cannot broadcast complex operands of different ranks.
  const shape = r.shape();
  const [a, b] = r.list(2, () =>
    complex(
      r,
      shape.map((size) => r.pick(size, 1)),
    ),
  );
  return [tf.add(a, b), tf.sub(a, b), tf.mul(a, b), tf.abs(a), tf.real(a), tf.imag(a)];
});
agrees(
  'fft',
  (r) => {
    const x = complex(r, [r.int(1, 9), r.pick(r.int(1, 70), 2 ** r.int(0, 8))]);
    return [tf.fft(x), tf.ifft(x)];
  },
  {tolerance: 1e-4},
);

for (const op of ['sum', 'mean', 'min', 'max', 'prod', 'all', 'any']) {
  agrees(
    op,
    (r) => {
      const x =
        op[0] === 'a'
          ? r.tensor(r.shape(), 'bool')
          : op === 'prod'
            ? r.tensor(r.shape(), 'float32', 0.9, 1.1)
            : r.reals();
      const order = r.shuffled([...x.shape.keys()]);
      return tf[op](
        r.flip() ? x : tf.transpose(x, order),
        r.shuffled(order).slice(r.axis(x)).sort(),
        r.flip(),
      );
    },
    {rounds: 60, tolerance: 1e-4},
  );
}
agrees('min and max with NaN', (r) =>
  [0, 1].flatMap((axis) => [tf.min(r.awkward([5, 6]), axis), tf.max(r.awkward([5, 6]), axis)]),
);
agrees('argMax and argMin', (r) => {
  const x = r.reals();
  return [tf.argMax(x, r.axis(x)), tf.argMin(x, r.axis(x))];
});
agrees('cumsum and cumprod', (r) => {
  const x = r.reals();
  return [
    tf.cumsum(x, r.axis(x), r.flip(), r.flip()),
    tf.cumprod(r.tensor(x.shape, 'float32', 0.9, 1.1), r.axis(x), r.flip(), r.flip()),
  ];
});
agrees('softmax', (r) => [
  tf.softmax(r.tensor(r.shape(), 'float32', -60, 60)),
  tf.softmax(r.awkward([9, 2])),
]);
agrees('batchNorm', (r) => {
  const x = r.tensor(r.shape(r.int(2, 4)));
  const statistic = () => r.tensor(x.shape.slice(-1), 'float32', 0.1, 3);
  return tf.batchNorm(
    x,
    statistic(),
    statistic(),
    r.pick(statistic(), undefined),
    r.pick(statistic(), undefined),
    0.01,
  );
});
agrees('local response normalization', (r) => {
  const x = r.tensor(r.shape(4));
  const attrs = {depthRadius: r.int(0, 7), bias: 1.5, alpha: 0.3, beta: r.pick(0.5, 0.75)};
  const y = runKernel('LRN', {x}, attrs);
  return [y, runKernel('LRNGrad', {x, y, dy: r.tensor(x.shape)}, attrs)];
});
agrees('einsum', (r) => {
  const sizes = Object.fromEntries([...'bijk'].map((label) => [label, r.int(1, 5)]));
  const equation = r.pick(
    'ij,jk->ik',
    'bij,bkj->kbi',
    'i,j->ji',
    'bij->jb',
    'ij,ij->',
    'bi,bi->b',
    'ij,j->i',
  );
  const terms = equation.split('->')[0].split(',');
  return tf.einsum(
    equation,
    ...terms.map((term) => r.tensor([...term].map((label) => sizes[label]))),
  );
});
