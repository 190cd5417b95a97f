import {agrees, runKernel, tf} from './support.mjs';

const order = (r, x) => r.shuffled([...x.shape.keys()]);
const pads = (r, x, most) =>
  x.shape.map((size) => r.list(2, () => r.int(0, Math.min(3, most(size)))));

function randomSlice(r, x) {
  const begin = x.shape.map((size) => r.int(0, size - 1));
  return tf.slice(
    x,
    begin,
    x.shape.map((size, axis) => r.pick(-1, r.int(1, size - begin[axis]))),
  );
}

agrees('slice', (r) => randomSlice(r, r.anything()));
agrees(
  'stridedSlice',
  (r) => {
    const x = r.reals();
    const bounds = () => x.shape.map((size) => r.int(-size - 1, size + 1));
    const mask = () => r.int(0, 2 ** x.rank - 1) | r.int(0, 2 ** x.rank - 1);
    return tf.stridedSlice(
      x,
      bounds(),
      bounds(),
      x.shape.map(() => r.pick(-2, -1, 2, 3)),
      mask(),
      mask(),
    );
  },
  {rounds: 80},
);
agrees(
  'a chain of views',
  (r) => {
    const steps = [
      (x) => tf.transpose(x, order(r, x)),
      (x) => tf.reverse(x, r.axis(x)),
      (x) => randomSlice(r, x),
      (x) => tf.reshape(x, r.shuffled(x.shape)),
      (x) => tf.concat([x, x], r.axis(x)),
      (x) =>
        tf.pad(
          x,
          pads(r, x, () => 1),
          2,
        ),
      (x) => tf.add(x, r.tensor(r.within(x.shape), x.dtype)),
      (x) => tf.max(x, r.axis(x), true),
    ];
    return r
      .list(5, () => r.pick(...steps))
      .reduce((x, step) => step(x), r.numbers(r.shape(r.int(1, 4))));
  },
  {rounds: 200},
);
agrees('tile', (r) => {
  const x = r.anything(r.shape(r.int(1, 4)));
  return tf.tile(
    x,
    x.shape.map(() => r.int(1, 3)),
  );
});
agrees('stack, unstack and split', (r) => {
  const x = r.anything();
  const parts = tf.unstack(x, r.axis(x));
  return [...parts, tf.stack(parts, r.axis(x)), ...tf.split(r.reals([3, 7]), [2, -1, 1], 1)];
});
agrees('mirrorPad', (r) => {
  const x = r.reals(r.shape(r.int(1, 4)));
  return [
    tf.mirrorPad(
      x,
      pads(r, x, (size) => size - 1),
      'reflect',
    ),
    tf.mirrorPad(
      x,
      pads(r, x, (size) => size),
      'symmetric',
    ),
  ];
});
agrees('moving blocks', (r) => {
  const blocks = [r.int(1, 3), r.int(1, 3)];
  const margins = blocks.map((block) => [1, block - 1]);
  const batched = tf.spaceToBatchND(
    r.reals([2, ...blocks.map((block) => block * r.int(1, 3)), r.int(1, 6)]),
    blocks,
    margins,
  );
  const block = r.int(2, 3);
  return [
    batched,
    tf.batchToSpaceND(batched, blocks, margins),
    tf.depthToSpace(r.tensor([...r.shape(3), block ** 2 * r.int(1, 5)]), block),
  ];
});
agrees('making tensors', (r) => [
  tf.range(r.int(-5, 5), r.int(-5, 5), r.pick(1, 2, -1, -3), r.pick('int32', 'float32')),
  tf.linspace(r.next(), 3, r.int(1, 20)),
  tf.oneHot(r.tensor(r.shape(2), 'int32'), 3, 1, 0, r.pick('int32', 'float32', 'bool')),
  tf.diag(r.reals([r.int(1, 3), 2])),
]);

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

const images = (r, batch = r.int(1, 3)) => r.tensor([batch, r.int(1, 9), r.int(1, 9), r.int(1, 9)]);
const size = (r) => [r.int(1, 14), r.int(1, 14)];

agrees(
  'resizing',
  (r) => {
    const flags = r.pick([false, false], [true, false], [false, true]);
    return [
      tf.image.resizeBilinear(images(r), size(r), ...flags),
      tf.image.resizeNearestNeighbor(images(r), size(r), ...flags),
    ];
  },
  {rounds: 60},
);
agrees('the gradients of resizing', (r) => {
  const side = r.int(2, 7);
  const inputs = {images: r.tensor([1, side, side, 5]), dy: r.tensor([1, ...size(r), 5])};
  return ['ResizeBilinearGrad', 'ResizeNearestNeighborGrad'].map((name) =>
    runKernel(name, inputs, {alignCorners: r.flip()}),
  );
});
agrees('cropAndResize', (r) =>
  tf.image.cropAndResize(
    images(r, 2),
    r.tensor([3, 4], 'float32', -0.3, 1.3),
    r.indices([3], 2),
    size(r),
    r.pick('bilinear', 'nearest'),
    7,
  ),
);
agrees(
  'transform',
  (r) => {
    const matrix = tf.mul(r.tensor([1, 8]), [1, 1, 4, 1, 1, 4, 0.005, 0.005]);
    return tf.image.transform(
      images(r, 1),
      matrix,
      r.pick('bilinear', 'nearest'),
      r.pick('constant', 'reflect', 'wrap', 'nearest'),
      7,
      size(r),
    );
  },
  {rounds: 80, tolerance: 1e-4},
);
agrees('rotating and flipping', (r) => [
  tf.image.rotateWithOffset(
    r.tensor([2, ...size(r), r.int(3, 4)]),
    7 * r.next(),
    r.pick(5, [1, 2, 3]),
    r.pick(0.5, [0.2, 0.7]),
  ),
  tf.image.flipLeftRight(images(r)),
]);

/** Row splits, as numbers. */
const splits = (r, rows) =>
  r.list(rows, () => r.int(0, 3)).reduce((all, n) => [...all, all.at(-1) + n], [0]);
const integers = (values) => tf.tensor1d(values, 'int32');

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
agrees('the string ops', (r) => {
  const texts = r.list(3, () => r.list(r.int(0, 6), () => r.pick('a', 'b', ' ', ',')).join(''));
  const rows = splits(r, 3);
  return [
    ...Object.values(tf.string.stringSplit(texts, r.pick('', ' ', ' ,'), r.flip())),
    ...Object.values(
      tf.string.stringNGrams(
        r.tensor([rows.at(-1)], 'string'),
        integers(rows),
        '|',
        [r.int(1, 4), 3],
        '<',
        '>',
        r.int(-1, 2),
        r.flip(),
      ),
    ),
    tf.string.staticRegexReplace(texts, 'a+', '[$&]', r.flip()),
    tf.string.stringToHashBucketFast(texts, 1000),
  ];
});
