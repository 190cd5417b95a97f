// The entry point for Node.
import {disk} from '../formats/disk';
import {nodeHost} from '../loader/node';
import {sessionClass} from './api';

export {env, registerBackend, TRACE, TRACE_FUNC_BEGIN, TRACE_FUNC_END} from 'onnxruntime-common';
export {listSupportedBackends} from './api';
export {Tensor} from './tensor';
export const InferenceSession = sessionClass(nodeHost, disk);
