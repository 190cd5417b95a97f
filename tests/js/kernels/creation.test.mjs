import {agrees, tf} from './support.mjs';

agrees('making tensors', (r) => [
  tf.range(r.int(-5, 5), r.int(-5, 5), r.pick(1, 2, -1, -3), r.pick('int32', 'float32')),
  tf.linspace(r.next(), 3, r.int(1, 20)),
  tf.oneHot(r.tensor(r.shape(2), 'int32'), 3, 1, 0, r.pick('int32', 'float32', 'bool')),
  tf.diag(r.reals([r.int(1, 3), 2])),
]);
