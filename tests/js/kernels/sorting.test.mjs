import {agrees, tf} from './support.mjs';

agrees('topk', (r) => {
  const x = r.reals();
  return tf.topk(x, r.int(1, x.shape.at(-1)));
});
agrees('unique', (r) => {
  const x = r.anything(r.shape(r.int(1, 3)));
  return tf.unique(x, r.axis(x));
});
agrees('searchSorted', (r) =>
  tf.searchSorted(
    tf.cumsum(r.indices([3, r.int(1, 20)], 3), 1),
    r.numbers([3, 9]),
    r.pick('left', 'right'),
  ),
);
agrees('non-max suppression', (r) => {
  const inputs = [
    r.tensor([40, 4]),
    r.tensor([40], 'float32', 0, 1),
    r.int(1, 30),
    r.next(),
    r.next() / 2,
  ];
  return [
    tf.image.nonMaxSuppression(...inputs),
    ...Object.values(tf.image.nonMaxSuppressionPadded(...inputs, r.flip())),
    ...Object.values(tf.image.nonMaxSuppressionWithScore(...inputs, r.next())),
  ];
});
