import {agrees, integers, splits, tf} from './support.mjs';

agrees('the ragged ops', (r) => {
  const outer = splits(r, 4);
  const inner = splits(r, outer.at(-1));
  const levels = [integers(outer), integers(inner)];
  const values = r.numbers([inner.at(-1), 2]);
  return [
    ...Object.values(tf.raggedGather(levels, values, r.indices(r.pick([3], [2, 2]), 4), 2)).flat(),
    tf.raggedTensorToTensor(
      integers([r.int(3, 5), r.pick(-1, 2), r.pick(-1, 2)]),
      tf.sum(values, 1),
      r.tensor([], values.dtype),
      levels,
      ['ROW_SPLITS', 'ROW_SPLITS'],
    ),
    ...Object.values(
      tf.raggedRange(
        r.tensor([4], 'int32'),
        r.tensor([4], 'int32'),
        tf.scalar(r.pick(2, -1), 'int32'),
      ),
    ),
  ];
});
