// From a source to a model on a running backend.
import type {Backend} from '../backend';
import type {Core} from '../core';
import {messageOf} from '../loader/warn';
import {type Disk, type Format, isLocation, type ModelFile, openFile, requireFormat} from './files';
import {Model, type Parsed} from './model';
import type {LoadOptions, ModelSource} from './public';
import {fail} from './tensors';

/** A program that works on another backend stays on it. Its tensors move as the model needs them. */
async function startBackend(tf: Core): Promise<Backend> {
  const engine = tf.engine();
  const factory = tf.findBackendFactory('wasm') as object | null;
  if (!factory || !(Symbol.for(`tfjs-backend-kestrel ${BUILD_VERSION} ${BUILD_ABI}`) in factory)) {
    fail(`the 'wasm' backend is not that of tfjs-backend-kestrel ${BUILD_VERSION}.`);
  }
  if (!('wasm' in engine.registry)) {
    const active = engine.backendName;
    const hasStarted = await tf.setBackend('wasm');
    if (active in engine.registry) await tf.setBackend(active);
    if (!hasStarted) fail("the 'wasm' backend did not start. The console has the cause.");
  }
  return engine.registry.wasm as Backend;
}

export function loaderFor<Options extends LoadOptions>(
  tf: Core,
  format: Format,
  parse: (file: ModelFile, options: Options) => Parsed | Promise<Parsed>,
  disk?: Disk,
) {
  return async (source: ModelSource, options = {} as Options): Promise<Model> => {
    try {
      options.onProgress?.(0);
      const [file, backend] = await Promise.all([
        openFile(source, options, disk),
        startBackend(tf),
      ]);
      requireFormat(file.bytes, format);
      const parsed = await parse(file, options);
      parsed.program.requireSupported();
      options.onProgress?.(1);
      return new Model(tf, backend, parsed);
    } catch (cause) {
      if (
        cause instanceof WebAssembly.RuntimeError ||
        (cause as Error | undefined)?.name === 'AbortError'
      )
        throw cause;
      const name = isLocation(source) ? ` ${String(source).slice(0, 200)}` : '';
      throw new Error(`Cannot load the ${format} model${name}: ${messageOf(cause)}`, {cause});
    }
  };
}
