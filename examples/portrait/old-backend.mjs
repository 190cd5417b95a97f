// A worker that times the portrait on @tensorflow/tfjs-backend-wasm, which claims our backend's name.
import {parentPort} from 'node:worker_threads';

import '@tensorflow/tfjs-backend-wasm';
import * as tf from '@tensorflow/tfjs-core';

import {loadModels} from './models.mjs';
import {makePortrait} from './pipeline.mjs';

if (!(await tf.setBackend('wasm'))) throw new Error('The old backend did not start.');
const models = await loadModels();
parentPort?.on('message', (pixels) => parentPort?.postMessage(makePortrait(tf, models, pixels)));
