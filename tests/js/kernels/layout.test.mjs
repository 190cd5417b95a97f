import {agrees, tf} from './support.mjs';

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
