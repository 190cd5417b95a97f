// Lets a test run the jobs of Transformers.js on a page.
import {env} from '@huggingface/transformers';

import * as jobs from './transformers.mjs';

const {versions, wasm} = env.backends.onnx;
// onnxruntime's own files would come from a CDN.
if (versions.web) wasm.wasmPaths = '/node_modules/onnxruntime-web/dist/';
env.useBrowserCache = env.useWasmCache = false;

globalThis.runJob = ({job, ...options}) => jobs[job](options);
