// Watches one call of a function, and compiles it unless it does what a replay would not repeat.
import type {DataId, DataType, Tensor, TensorInfo, Variable} from '@tensorflow/tfjs-core';

import type {Core} from '../core';
import * as abi from '../generated/abi';
import {causeOf} from '../native/arguments';
import {within} from '../native/context';
import type {Operand, Values} from '../native/operand';
import type {Store, Watcher} from '../store';
import {Replay} from './replay';
import {isInput, isObject, mapLeaves, Obstacle} from './structure';

/** Data that a function makes in JavaScript becomes a constant, which its replay has to hold. */
export const MOST_UPLOADED_BYTES = 16 * 2 ** 20;

const READS_INPUT = 'it reads a value that depends on an input.';
const KEEPS = 'it keeps a tensor, or disposes of one that is not its own.';

/** What `tf.browser.fromPixels` uploads. A video shows the same frame at two calls in a row. */
const looksLikePixels = (shape: readonly number[], dtype: DataType): boolean =>
  dtype === 'int32' && shape.length === 3 && shape[2]! <= 4 && shape[0]! * shape[1]! >= 256;

/** Has `observe` called before each call of a method, and returns what ends that. */
function spy(owner: object, name: string, observe: (first: never) => void): () => void {
  const method = Reflect.get(owner, name) as (...args: unknown[]) => unknown;
  const isOwn = Object.hasOwn(owner, name);
  Reflect.set(owner, name, (...args: never[]) => (observe(args[0]!), method.apply(owner, args)));
  return () => (isOwn ? Reflect.set(owner, name, method) : Reflect.deleteProperty(owner, name));
}

export class Tracer implements Watcher {
  private obstacle: string | undefined;
  /** The inputs of the trace: the arguments, and then the variables as parameters. */
  private readonly traced = new Map<TensorInfo, Operand>();
  /** The data of the arguments and of all variables, each with why it may not be read. */
  private readonly changing = new Map<DataId, string>();
  private readonly captured = new Set<Tensor>();
  private readonly dataRead = new Set<DataId>();
  /** How many more references TF.js holds than it did before the call. */
  private readonly references = new Map<Operand, number>();
  private uploadedBytes = 0;
  private readonly firstOwnId: number;

  constructor(
    private readonly tf: Core,
    private readonly store: Store,
    private readonly inputs: readonly Tensor[],
  ) {
    const engine = tf.engine();
    for (const {dataId} of Object.values(engine.state.registeredVariables)) {
      this.changing.set(dataId, 'it reads a variable.');
    }
    for (const {dataId} of inputs) this.changing.set(dataId, READS_INPUT);
    this.firstOwnId = (engine as unknown as {nextTensorId(): number}).nextTensorId();
  }

  /**
   * Returns what `call` returns, and its replay or the reason why there is none. The function gets
   * the caller's very tensors, so this call is like any other.
   */
  trace(call: () => unknown): [unknown, Replay | string] {
    const {tf, store, inputs} = this;
    const {bridge} = store;
    const engine = tf.engine();
    bridge.check(bridge.exports.kestrel_trace_begin());
    const spies = [
      // TF.js draws its seeds there.
      spy(Math, 'random', () => this.refuse('it draws random numbers.')),
      // The data may be on another backend.
      ...['read', 'readSync'].map((name) => spy(engine, name, (id: DataId) => this.read(id))),
    ];
    try {
      const operands = inputs.map((input) => store.get(input.dataId));
      within(tf, bridge, () => inputs.forEach((x) => this.addInput(x, store.operandOf(x), false)));
      const wereKept = inputs.map(({kept}) => kept);
      const countBefore = engine.state.numTensors;
      store.watcher = this;
      const result = call();
      store.watcher = undefined;
      const consumed = operands.filter((_, i) => inputs[i]!.isDisposed);
      for (const operand of consumed) this.count(operand, 1);
      if (inputs.some(({kept}, i) => kept !== wereKept[i])) this.refuse(KEEPS);
      return [
        result,
        this.compile(result, engine.state.numTensors - countBefore + consumed.length),
      ];
    } finally {
      for (const end of spies) end();
      store.watcher = undefined;
      bridge.exports.kestrel_trace_cancel();
      for (const {handle} of this.traced.values()) bridge.exports.kestrel_release(handle);
    }
  }

  use(tensor: TensorInfo, operand: Operand): Operand | undefined {
    const {tf, traced} = this;
    if (this.obstacle !== undefined) return undefined;
    if (tensor instanceof tf.Variable && !traced.has(tensor)) {
      if (tensor.dtype === 'string') return void this.refuse('it uses a variable of strings.');
      this.addInput(tensor, operand, true);
    }
    // A handle of its own, since a kernel may hand its input on to TF.js, which then releases it.
    if (traced.has(tensor)) return abi.reshape(traced.get(tensor)!, tensor.shape);
    const isCaptured = isInput(tf, tensor) && tensor.id < this.firstOwnId;
    if (isCaptured) this.captured.add(tensor);
    if (!this.changing.has(tensor.dataId) || tensor.dtype === 'string') return undefined;
    // Only a tensor from outside can share that data as a constant, since what kernels make of it
    // gets data of its own here.
    if (!isCaptured) this.read(tensor.dataId);
    return abi.reshape(operand, tensor.shape);
  }

  upload(values: Values, shape: readonly number[], dtype: DataType): void {
    if (looksLikePixels(shape, dtype)) this.refuse('it uploads pixels. Pass them in as a tensor.');
    this.uploadedBytes += Array.isArray(values) ? 0 : values.byteLength;
    if (this.uploadedBytes > MOST_UPLOADED_BYTES) {
      this.refuse('it makes over 16 MiB of tensors from JavaScript data. Make them outside.');
    }
  }

  count(operand: Operand, change: number): void {
    const count = (this.references.get(operand) ?? 0) + change;
    if (count === 0) this.references.delete(operand);
    else this.references.set(operand, count);
  }

  read(dataId: DataId): void {
    const obstacle = this.changing.get(dataId);
    if (obstacle !== undefined) return this.refuse(obstacle);
    const operand = this.store.find(dataId);
    const isOwn = operand !== undefined && this.references.get(operand) === operand.refCount;
    if (!isOwn) this.dataRead.add(dataId);
  }

  assign(): void {
    this.refuse('it assigns or makes a variable.');
  }

  private addInput(tensor: TensorInfo, operand: Operand, isParameter: boolean): void {
    this.traced.set(tensor, this.store.bridge.retain(abi.traceInput(operand, isParameter)));
  }

  /** Closes the trace, which would otherwise go on holding constants. */
  private refuse(obstacle: string): void {
    this.obstacle ??= obstacle;
    this.store.bridge.exports.kestrel_trace_cancel();
  }

  private compile(result: unknown, tensorsAdded: number): Replay | string {
    const {tf, store, inputs, uploadedBytes} = this;
    try {
      const outputs: Tensor[] = [];
      const template = mapLeaves(result, (leaf) => {
        if (isInput(tf, leaf) && leaf.dtype !== 'string')
          return (outputs.push(leaf), Replay.OUTPUT);
        if (!isObject(leaf)) return leaf;
        throw new Obstacle('a result is a string tensor, or an object that is not plain.');
      });
      if (this.obstacle !== undefined) return this.obstacle;
      for (const {dataId} of outputs) this.count(store.get(dataId), -1);
      const captured = [...this.captured];
      const isBalanced = tensorsAdded === outputs.length && this.references.size === 0;
      if (!isBalanced || captured.some(({isDisposed}) => isDisposed)) return KEEPS;
      const handle = within(tf, store.bridge, () =>
        store.bridge.compile(outputs.map((output) => store.operandOf(output))),
      );
      return new Replay(tf, store, {
        handle,
        variables: [...this.traced.keys()].slice(inputs.length) as Variable[],
        captured,
        dataRead: [...this.dataRead],
        consumed: inputs.map(({isDisposed}) => isDisposed),
        template,
        outputCount: outputs.length,
        uploadedBytes,
      });
    } catch (error) {
      if (error instanceof WebAssembly.RuntimeError) throw error;
      return causeOf(error);
    }
  }
}
