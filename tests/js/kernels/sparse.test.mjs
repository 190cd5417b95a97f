import {agrees, integers, tf} from './support.mjs';

agrees('sparse bookkeeping', (r) => [
  ...Object.values(
    tf.sparse.sparseFillEmptyRows(r.indices([4, 2], 6), r.tensor([4]), integers([6, 6]), 9),
  ),
  ...Object.values(
    tf.sparse.sparseReshape(
      r.indices([4, 2], 6),
      integers([6, 6]),
      integers([r.pick(2, 4, 9), -1]),
    ),
  ),
]);
