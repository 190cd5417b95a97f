// A model as onnxruntime-common's InferenceSession calls it.
import type {
  InferenceSession,
  InferenceSessionHandler,
  SessionHandler,
  Tensor,
} from 'onnxruntime-common';

import type {NativeModel, Port} from '../formats/native';
import {causeOf} from '../native/arguments';
import type {Operand} from '../native/operand';
import type {Queue} from './queue';
import {Resident, surplusOf} from './residents';
import {copyOut, elementsOf, lazyTensor, newHandle, residentOf, snapshotOf} from './tensor';

/** A smaller output costs less to copy than to keep. */
const FEWEST_ELEMENTS = 128;

export class Session implements InferenceSessionHandler {
  readonly inputMetadata: InferenceSession.ValueMetadata[];
  readonly outputMetadata: InferenceSession.ValueMetadata[];
  readonly inputNames: string[];
  readonly outputNames: string[];
  private readonly residents = new Set<Resident>();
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
    queue.homes.add(this.residents);
  }

  async run(feeds: SessionHandler.FeedsType, fetches: SessionHandler.FetchesType) {
    if (this.released) throw new Error('The session has been released.');
    const {queue, native, residents} = this;
    const {bridge} = queue;
    const {inputs, outputs} = native.signatures[0]!;
    const wanted = outputs.flatMap(({name}, i) => (Object.hasOwn(fetches, name) ? [i] : []));
    const taken = new Set<Resident>();
    const held: (number | Tensor)[] = [];
    const releaseInputs = () => {
      for (const x of held.splice(0))
        if (x && typeof x === 'number') bridge.exports.kestrel_release(x);
    };
    try {
      // At once, since the caller may go on to change them.
      for (const {name} of inputs) held.push(forInput(name, () => this.hold(feeds[name], taken)));
      return await queue.add(async () => {
        await queue.moveOut(surplusOf(residents, taken));
        held.forEach((x, i) => {
          if (typeof x !== 'number')
            held[i] = forInput(inputs[i]!.name, () => newHandle(bridge, x));
        });
        const results = native.run(0, held as number[], wanted).map((y) => bridge.adoptHandle(y));
        releaseInputs();
        try {
          for (const y of results) await queue.compute(y);
          return this.deliver(
            results,
            wanted.map((i) => outputs[i]!),
            fetches,
            taken,
          );
        } finally {
          bridge.endKernel();
        }
      });
    } finally {
      releaseInputs();
    }
  }

  /** Runs that have been asked for come first. Outputs stay valid. */
  dispose(): Promise<void> {
    return (this.released ??= this.queue.add(() => {
      this.native.release();
      this.queue.homes.delete(this.residents);
      return this.queue.moveOut([...this.residents]);
    }));
  }

  startProfiling(): void {}
  endProfiling(): void {}

  /** A handle, or a copy if the run has to wait: the heap is limited, and never shrinks. */
  private hold(x: Tensor | undefined, taken: Set<Resident>): number | Tensor {
    if (x === undefined) return 0;
    const {bridge, length} = this.queue;
    const resident = residentOf(x);
    if (resident?.bridge !== bridge || resident.operand.dtype !== x.type || !resident.touch()) {
      return length > 0 ? snapshotOf(x) : newHandle(bridge, x);
    }
    taken.add(resident);
    return bridge.reshape(resident.operand.handle, x.dims);
  }

  private deliver(
    results: Operand[],
    ports: Port[],
    fetches: SessionHandler.FetchesType,
    taken: Set<Resident>,
  ) {
    const {bridge} = this.queue;
    const made = new Set<Resident>();
    const entries = ports.map((port, i) => {
      const [y, {name, type}, target] = [results[i]!, port, fetches[port.name]];
      if (target || y.size < FEWEST_ELEMENTS || type.endsWith('int4')) {
        return [name, filled(target, copyOut(bridge, y, type), port)];
      }
      const resident = new Resident(bridge, bridge.retain(y), this.residents);
      made.add(resident);
      return [name, lazyTensor(resident, name.startsWith('present'))];
    });
    for (const resident of taken) resident.join(made);
    return Object.fromEntries(entries) as SessionHandler.ReturnType;
  }
}

function forInput<T>(name: string, take: () => T): T {
  try {
    return take();
  } catch (cause) {
    throw new Error(`The input '${name}' cannot be used: ${causeOf(cause)}`, {cause});
  }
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
