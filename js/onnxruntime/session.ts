// A model as onnxruntime-common's InferenceSession calls it.
import type {
  InferenceSession,
  InferenceSessionHandler,
  SessionHandler,
  Tensor,
} from 'onnxruntime-common';

import type {NativeModel, Port} from '../formats/native';
import {causeOf} from '../native/arguments';
import type {Queue} from './queue';
import {Residents} from './residents';
import {elementsOf, newHandle} from './tensor';

export class Session implements InferenceSessionHandler {
  readonly inputMetadata: InferenceSession.ValueMetadata[];
  readonly outputMetadata: InferenceSession.ValueMetadata[];
  readonly inputNames: string[];
  readonly outputNames: string[];
  private readonly residents: Residents;
  private released: Promise<void> | undefined;

  constructor(
    private readonly queue: Queue,
    private readonly native: NativeModel,
    sizes: Record<string, number> = {},
  ) {
    const metadataOf = ({name, type, shape = [], sizeNames}: Port) => ({
      name,
      isTensor: true as const,
      type: type as Tensor.Type,
      shape: shape.map((size, i) =>
        size < 0 && sizeNames[i] ? (sizes[sizeNames[i]] ?? sizeNames[i]) : size,
      ),
    });
    const {inputs, outputs} = native.signatures[0]!;
    this.inputMetadata = inputs.filter(({hasDefault}) => !hasDefault).map(metadataOf);
    this.outputMetadata = outputs.map(metadataOf);
    this.inputNames = this.inputMetadata.map(({name}) => name);
    this.outputNames = outputs.map(({name}) => name);
    this.residents = new Residents(queue.bridge);
  }

  async run(feeds: SessionHandler.FeedsType, fetches: SessionHandler.FetchesType) {
    if (this.released) throw new Error('The session has been released.');
    const {queue, native, residents} = this;
    const {bridge} = queue;
    const {inputs, outputs} = native.signatures[0]!;
    const wanted = outputs.flatMap(({name}, i) => (Object.hasOwn(fetches, name) ? [i] : []));
    const handles: number[] = [];
    const releaseHandles = () =>
      handles.splice(0).forEach((one) => one && bridge.exports.kestrel_release(one));
    try {
      // The inputs are taken at once, since the caller may go on to change them.
      for (const {name} of inputs) {
        const x = feeds[name];
        try {
          handles.push(x === undefined ? 0 : (residents.lend(x) ?? newHandle(bridge, x)));
        } catch (cause) {
          throw new Error(`The input '${name}' cannot be used: ${causeOf(cause)}`, {cause});
        }
      }
      return await queue.add(async () => {
        const made = native.run(0, handles, wanted);
        releaseHandles();
        try {
          const results = made.map((handle) => bridge.adoptHandle(handle));
          for (const y of results) await queue.compute(y);
          const tensors = results.map((y, i) => {
            const port = outputs[wanted[i]!]!;
            return [port.name, filled(fetches[port.name], residents.tensorOf(y, port), port)];
          });
          residents.trim();
          return Object.fromEntries(tensors) as SessionHandler.ReturnType;
        } finally {
          bridge.endKernel();
        }
      });
    } finally {
      releaseHandles();
    }
  }

  /** Runs that have been asked for come first. Outputs stay valid. */
  dispose(): Promise<void> {
    return (this.released ??= this.queue.add(() => {
      this.native.release();
      this.residents.trim(0);
    }));
  }

  startProfiling(): void {}
  endProfiling(): void {}
}

/** `fetches` may give a tensor to write into. */
function filled(target: Tensor | null | undefined, y: Tensor, {name}: Port): Tensor {
  if (!target) return y;
  if (target.type !== y.type || target.dims.join() !== y.dims.join()) {
    throw new Error(
      `The output '${name}' is ${y.type} of shape [${y.dims.join()}], but the tensor in fetches is ` +
        `${target.type} of shape [${target.dims.join()}].`,
    );
  }
  elementsOf(target).set(elementsOf(y));
  return target;
}
