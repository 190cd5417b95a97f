// From the arguments of InferenceSession.create to a loaded model on a running engine.
import {env, InferenceSession, registerBackend} from 'onnxruntime-common';

import {type Disk, isLocation, withSource} from '../formats/files';
import {NativeModel} from '../formats/native';
import type {ModelSource} from '../formats/public';
import {FEATURES, type Platform} from '../loader/features';
import type {Host} from '../loader/host';
import {startInstance} from '../loader/instance';
import {messageOf} from '../loader/warn';
import {Queue} from './queue';
import {Session} from './session';

type Options = InferenceSession.SessionOptions;

const PROVIDERS = ['cpu', 'wasm', 'xnnpack'];

export const listSupportedBackends = () => PROVIDERS.map((name) => ({name, bundled: true}));

/** An engine for each number of threads that sessions have asked for. 0 is the default. */
const queues = new Map<number, Promise<Queue>>();

function queueFor(host: Host, {intraOpNumThreads}: Options): Promise<Queue> {
  const asked = intraOpNumThreads || env.wasm.numThreads || 0;
  const threads = asked > 0 ? Math.max(1, Math.floor(asked)) : 0;
  if (!queues.has(threads)) {
    const isOff = (feature: string) => feature.includes('RELAXED') && env.wasm.simd === 'fixed';
    const has: Platform['has'] = (feature) => !isOff(feature) && FEATURES[feature]();
    const starting = startInstance({threads: threads || undefined, has, fetch}, host);
    queues.set(
      threads,
      starting.then((instance) => new Queue(instance)),
    );
    queues.get(threads)!.catch(() => queues.delete(threads));
  }
  return queues.get(threads)!;
}

async function externalDataOf({externalData = []}: Options) {
  const entries = externalData.map(async (file) => {
    const {path, data} =
      typeof file === 'string'
        ? {path: file, data: file}
        : (file as {path: string; data: string | Blob | Uint8Array});
    return [path, data instanceof Blob ? await data.arrayBuffer() : data] as const;
  });
  return Object.fromEntries(await Promise.all(entries));
}

/** Its `create` passes the registry by, which other copies of this package or onnxruntime may share. */
export function sessionClass(host: Host, disk?: Disk): typeof InferenceSession {
  async function open(model: ModelSource, options: Options = {}): Promise<Session> {
    const names = (options.executionProviders ?? []).map((one) =>
      typeof one === 'string' ? one : one.name,
    );
    if (names.length > 0 && !names.some((name) => PROVIDERS.includes(name))) {
      throw new Error(
        `onnxruntime-kestrel runs on the CPU, and has no GPU or other execution provider such as ` +
          `'${names[0]}'. Ask for 'cpu' or 'wasm'.`,
      );
    }
    // The engine starts while the file arrives.
    const starting = queueFor(host, options);
    try {
      const externalData = await externalDataOf(options);
      const native = await withSource(
        model,
        {externalData},
        {disk, mayHaveData: true},
        async (files) => {
          const queue = await starting;
          // A load needs one long stretch of the heap, which outputs that lie about would cut up.
          for (const home of queue.homes) await queue.moveOut([...home]);
          return NativeModel.load(queue.bridge.instance, 'ONNX', files);
        },
      );
      return new Session(await starting, native, options.freeDimensionOverrides);
    } catch (cause) {
      const name = isLocation(model) ? ` ${String(model).slice(0, 200)}` : '';
      throw new Error(`Cannot load the ONNX model${name}: ${messageOf(cause)}`, {cause});
    }
  }
  try {
    // For programs that take InferenceSession from onnxruntime-common.
    const backend = {init: async () => {}, createInferenceSessionHandler: open};
    for (const name of PROVIDERS) registerBackend(name, backend, 0);
  } catch {
    // The copy under the other alias came first.
  }
  const Base = InferenceSession as unknown as new (handler: Session) => InferenceSession;
  return class InferenceSession extends Base {
    static async create(model: unknown, ...rest: unknown[]) {
      const [offset, length] = rest.filter((one) => typeof one === 'number');
      const options = rest.find((one) => typeof one === 'object') ?? undefined;
      if (offset !== undefined) model = new Uint8Array(model as ArrayBuffer, offset, length);
      return new InferenceSession(await open(model as ModelSource, options));
    }
  };
}
