import {agrees, runKernel, tf} from './support.mjs';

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
