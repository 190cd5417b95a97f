// One step of gradient descent on a small convolutional net, with its loss read back.
import {alternatingInputs, randomValues} from './workload.mjs';

const BATCH = [8, 24, 24, 3];
const CLASSES = 10;

/** @param {import('./workload.mjs').Tf} tf */
function createNet({sequential, layers}) {
  const normalised = () => [layers.batchNormalization({}), layers.reLU()];
  return sequential({
    layers: [
      layers.conv2d({inputShape: BATCH.slice(1), filters: 16, kernelSize: 3, padding: 'same'}),
      ...normalised(),
      layers.maxPooling2d({poolSize: 2}),
      layers.depthwiseConv2d({kernelSize: 3, padding: 'same'}),
      layers.conv2d({filters: 32, kernelSize: 1}),
      ...normalised(),
      layers.averagePooling2d({poolSize: 2}),
      layers.conv2d({filters: 32, kernelSize: 3, padding: 'same', activation: 'relu'}),
      layers.flatten(),
      layers.dense({units: CLASSES, activation: 'softmax'}),
    ],
  });
}

/** @type {import('./workload.mjs').Workload[]} */
export const TRAINING = [
  {
    name: `training step, ${BATCH.join('x')}`,
    prepare({tf}) {
      const net = createNet(tf);
      net.trainableWeights.forEach((weight, seed) => {
        const shape = /** @type {number[]} */ (weight.shape);
        tf.tidy(() => void weight.write(tf.tensor(randomValues(shape, seed, -0.2, 0.2), shape)));
      });
      net.compile({optimizer: tf.train.momentum(0.001, 0.9), loss: 'categoricalCrossentropy'});
      const input = alternatingInputs(BATCH);
      const labels = Int32Array.from(randomValues([BATCH[0]], 0, 0, CLASSES));
      const targets = tf.tidy(() => tf.cast(tf.oneHot(labels, CLASSES), 'float32'));
      return {
        async run(turn) {
          const x = tf.tensor(input(turn), BATCH);
          return net.trainOnBatch(x, targets).finally(() => x.dispose());
        },
        dispose: () => [net, targets].forEach((owner) => owner.dispose()),
      };
    },
  },
];
