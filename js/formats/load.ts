// From a source to a model on a running backend.
import type {Backend} from '../backend';
import type {Core} from '../core';
import {messageOf} from '../loader/warn';
import {type Disk, isLocation, type SourceOptions, withSource} from './files';
import {Model} from './model';
import {type Format, NativeModel} from './native';
import type {ModelSource} from './public';

/** A program that works on another backend stays on it. Its tensors move as the model needs them. */
async function startBackend(tf: Core): Promise<Backend> {
  const engine = tf.engine();
  const factory = tf.findBackendFactory('wasm') as object | null;
  if (!factory || !(Symbol.for(`tfjs-backend-kestrel ${BUILD_VERSION} ${BUILD_ABI}`) in factory)) {
    throw new Error(`the 'wasm' backend is not that of tfjs-backend-kestrel ${BUILD_VERSION}.`);
  }
  if (!('wasm' in engine.registry)) {
    const active = engine.backendName;
    const hasStarted = await tf.setBackend('wasm');
    if (active in engine.registry) await tf.setBackend(active);
    if (!hasStarted)
      throw new Error("the 'wasm' backend did not start. The console has the cause.");
  }
  return engine.registry.wasm as Backend;
}

export function loaderFor(tf: Core, format: Format, disk?: Disk) {
  return async (source: ModelSource, options: SourceOptions = {}): Promise<Model> => {
    // The backend starts while the file arrives. If that fails, its error is the one to report.
    const starting = startBackend(tf);
    starting.catch(() => {});
    try {
      const how = {disk, mayHaveData: format === 'ONNX'};
      const native = await withSource(source, options, how, async (files) =>
        NativeModel.load((await starting).instance, format, files),
      );
      const model = new Model(tf, format, await starting, native);
      options.onProgress?.(1);
      return model;
    } catch (cause) {
      if (cause instanceof WebAssembly.RuntimeError || options.requestInit?.signal?.aborted)
        throw cause;
      const name = isLocation(source) ? ` ${String(source).slice(0, 200)}` : '';
      throw new Error(`Cannot load the ${format} model${name}: ${messageOf(cause)}`, {cause});
    }
  };
}
