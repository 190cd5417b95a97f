// The entry point for a script tag, after tf-backend-wasm.js. It adds to `tf.wasm`.
import * as tf from '@tensorflow/tfjs-core';

import {loaderFor} from '../load';

const {wasm} = (globalThis as unknown as {tf: {wasm?: object}}).tf;
if (!wasm) throw new Error('Load tf-backend-wasm.js before kestrel-onnx.js.');
Object.assign(wasm, {loadOnnxModel: loaderFor(tf, 'ONNX')});
