// The entry point for Node.
import 'tfjs-backend-kestrel';

import * as tf from '@tensorflow/tfjs-core';

import {disk} from '../disk';
import {loaderFor} from '../load';
import type * as declared from './public';

export const loadTFLiteModel: typeof declared.loadTFLiteModel = loaderFor(tf, 'TFLite', disk);

export const setWasmPath: typeof declared.setWasmPath = () => undefined;
