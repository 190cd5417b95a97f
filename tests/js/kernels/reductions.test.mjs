import {agrees, runKernel, tf} from './support.mjs';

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
