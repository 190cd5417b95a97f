// The entry point for bundlers, and for browsers as a plain ES module.
import 'tfjs-backend-kestrel';

import * as tf from '@tensorflow/tfjs-core';

import {loaderFor} from '../load';
import type * as declared from './public';

export const loadTFLiteModel: typeof declared.loadTFLiteModel = loaderFor(tf, 'TFLite');

export const setWasmPath: typeof declared.setWasmPath = () => undefined;
