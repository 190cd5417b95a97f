// The entry point for Node.
import 'tfjs-backend-kestrel';

import * as tf from '@tensorflow/tfjs-core';

import {disk} from '../disk';
import {loaderFor} from '../load';
import {parseTFLite} from './parse';
import type * as declared from './public';

export const loadTFLiteModel: typeof declared.loadTFLiteModel = loaderFor(
  tf,
  'TFLite',
  parseTFLite,
  disk,
);

export const setWasmPath: typeof declared.setWasmPath = () => undefined;
