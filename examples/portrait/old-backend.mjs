// A worker that times the portrait on @tensorflow/tfjs-backend-wasm, which claims our backend's name.
import {parentPort} from 'node:worker_threads';

import '@tensorflow/tfjs-backend-wasm';
import * as tf from '@tensorflow/tfjs-core';

import {loadModels} from './models.mjs';
import {portraitJob} from './pipeline.mjs';

if (!(await tf.setBackend('wasm'))) throw new Error('The old backend did not start.');
const job = portraitJob(tf, await loadModels());
parentPort?.on('message', async (pixels) => parentPort?.postMessage(await job(pixels)));
