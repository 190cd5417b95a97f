import {agrees, complex, runKernel, tf} from './support.mjs';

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
