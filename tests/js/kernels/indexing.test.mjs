import {agrees, tf} from './support.mjs';

agrees('gather', (r) => {
  const x = r.reals();
  const axis = r.axis(x);
  const batch = r.int(0, axis);
  const shape = [...x.shape.slice(0, batch), ...r.list(r.int(0, 2), () => r.int(1, 4))];
  return tf.gather(x, r.indices(shape, x.shape[axis]), axis, batch);
});
agrees('gatherND and the scatters', (r) => {
  const x = r.numbers();
  const leading = x.shape.slice(0, r.int(1, x.rank));
  const indices = tf.stack(
    leading.map((size) => r.indices([3, 2], size)),
    2,
  );
  const slices = tf.gatherND(x, indices);
  return [
    slices,
    tf.scatterND(indices, slices, x.shape),
    tf.tensorScatterUpdate(x, indices, r.tensor(slices.shape, x.dtype)),
  ];
});
agrees('sparseToDense', (r) => {
  const values = r.anything(r.pick([], [5]));
  return tf.sparseToDense(r.indices([5, 2], 3), values, [3, 4], r.tensor([], values.dtype));
});
agrees('segment sums and bincounts', (r) => {
  const x = r.tensor();
  const rows = x.shape[0];
  const ids = tf.cumsum(r.indices([7], 3));
  const weights = r.numbers(r.pick([0], [2, 9]));
  return [
    tf.unsortedSegmentSum(x, r.tensor([rows], 'int32', -1, 3), 4),
    tf.sparse.sparseSegmentSum(x, r.indices([7], rows), ids),
    tf.sparse.sparseSegmentMean(x, r.indices([7], rows), ids),
    tf.denseBincount(r.indices([2, 9], 7), weights, 5, r.flip()),
    tf.bincount(r.indices([18], 7), tf.reshape(weights, [-1]), 5),
  ];
});
