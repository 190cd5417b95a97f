// The entry point for bundlers, and for browsers as a plain ES module.
import {compileUrl, embedded} from '../loader/compile';
import {webHost} from '../loader/web';
import {sessionClass} from './api';

// A service worker forbids the dynamic import. Most bundlers follow URLs of just this form too.
const host = webHost((binary) => {
  const url = () =>
    binary === 'simd'
      ? new URL('./kestrel-simd.wasm', import.meta.url)
      : new URL('./kestrel-relaxed-simd.wasm', import.meta.url);
  return [embedded(binary), {name: 'the file', compile: () => compileUrl(url().href)}];
});

export {env, registerBackend, TRACE, TRACE_FUNC_BEGIN, TRACE_FUNC_END} from 'onnxruntime-common';
export {listSupportedBackends} from './api';
export {Tensor} from './tensor';
export const InferenceSession = sessionClass(host);
export * as default from './index';
