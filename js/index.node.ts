// The entry point for Node.
import * as core from '@tensorflow/tfjs-core';

import {nodeHost} from './loader/node';
import {registerOnLoad} from './loader/register';

export * from './loader/exports';

export const {BackendWasm, register} = registerOnLoad(core, nodeHost);
