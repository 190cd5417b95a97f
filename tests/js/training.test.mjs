import assert from 'node:assert/strict';
import {test} from 'node:test';

import {assertClose, onCpu, random, tf} from './kernels/window-support.mjs';

const {layers} = tf;
const SAMPLES = 12;
const CLASSES = 3;
const CLASS_OF = Array.from({length: SAMPLES}, (_, i) => i % CLASSES);

/** Fits a new model from fixed weights. Returns each epoch's loss and the tensors alive after it. */
async function fit(createLayers, createInputs) {
  const before = tf.backend().numDataIds();
  const model = tf.sequential({
    layers: [...createLayers(), layers.dense({units: CLASSES, activation: 'softmax'})],
  });
  model.trainableWeights.forEach((weight, seed) => {
    tf.tidy(() => void weight.write(tf.mul(random(weight.shape, seed), 0.5)));
  });
  const optimizer = tf.train.momentum(0.1, 0.9);
  model.compile({optimizer, loss: 'categoricalCrossentropy'});
  const [x, y] = tf.tidy(() => [createInputs(), tf.oneHot(CLASS_OF, CLASSES, 1, 0, 'float32')]);
  const alive = [];
  const {history} = await model.fit(x, y, {
    epochs: 8,
    batchSize: SAMPLES / 2,
    shuffle: false,
    verbose: 0,
    callbacks: {
      onEpochEnd: () => void alive.push([tf.memory().numTensors, tf.backend().numDataIds()]),
    },
  });
  tf.dispose([x, y]);
  model.dispose();
  optimizer.dispose();
  return {losses: history.loss, alive, left: tf.backend().numDataIds() - before};
}

async function assertTrainsLikeCpu(createLayers, createInputs) {
  const {losses, alive, left} = await fit(createLayers, createInputs);
  assert.ok(losses.at(-1) < 0.9 * losses[0], `the loss must fall: ${losses}`);
  assert.deepEqual(
    alive,
    alive.map(() => alive[0]),
  );
  const expected = await onCpu(() => fit(createLayers, createInputs));
  assertClose(losses, expected.losses, 'loss');
  // The layers themselves can leave a tensor behind, on any backend.
  assert.equal(left, expected.left);
}

test('a net with convolutions, batch norm and pooling trains as on the cpu backend', () =>
  assertTrainsLikeCpu(
    () => [
      layers.conv2d({inputShape: [10, 10, 3], filters: 8, kernelSize: 3, padding: 'same'}),
      layers.batchNormalization(),
      layers.reLU(),
      layers.maxPooling2d({poolSize: 2}),
      layers.depthwiseConv2d({kernelSize: 3, padding: 'same', activation: 'relu'}),
      layers.conv2d({filters: 6, kernelSize: 2, activation: 'tanh'}),
      layers.averagePooling2d({poolSize: 2}),
      layers.flatten(),
    ],
    () => random([SAMPLES, 10, 10, 3], 50),
  ));

test('a net with an embedding and an LSTM trains as on the cpu backend', () =>
  assertTrainsLikeCpu(
    () => [
      layers.embedding({inputDim: 20, outputDim: 8, inputLength: 5}),
      layers.lstm({units: 7, recurrentInitializer: 'zeros'}),
    ],
    // Each class has its own tokens.
    () =>
      tf.tensor(
        CLASS_OF.map((label, i) =>
          [0, 1, 2, 3, 4].map((step) => 6 * label + ((i + step * step) % 6)),
        ),
      ),
  ));
