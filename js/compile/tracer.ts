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
import {fingerprintOf, looksLikePixels} from './uploads';

export class Tracer implements Watcher {
  private obstacle: string | undefined;
  /** Each is a steady input, after the arguments. */
  private readonly variables = new Map<Variable, Operand>();
  private readonly captured = new Set<Tensor>();
  private readonly dataOfVariables: Set<DataId>;
  private firstOwnId = Infinity;

  /** `knownUploads` are the fingerprints of an earlier call's. */
  constructor(
    private readonly tf: Core,
    private readonly store: Store,
    private readonly knownUploads: ReadonlySet<string>,
  ) {
    const variables = Object.values(tf.engine().state.registeredVariables);
    this.dataOfVariables = new Set(variables.map(({dataId}) => dataId));
  }

  /** Returns what `call` returns, and its replay or the reason why there is none. */
  trace(
    call: (args: unknown[]) => unknown,
    args: unknown[],
    inputs: Tensor[],
  ): [unknown, Replay | string] {
    const {tf, store} = this;
    const {bridge} = store;
    const {random} = Math;
    const standIns = new Map<unknown, Tensor>();
    bridge.check(bridge.exports.kestrel_trace_begin());
    try {
      this.firstOwnId = (tf.engine() as unknown as {nextTensorId(): number}).nextTensorId();
      for (const input of inputs) {
        const info = within(tf, bridge, () =>
          store.publish(abi.traceInput(store.operandOf(input), false)),
        );
        standIns.set(input, tf.keep(tf.engine().makeTensorFromTensorInfo(info)));
      }
      const countBefore = tf.engine().state.numTensors;
      store.watcher = this;
      // TF.js draws its seeds there.
      Reflect.set(Math, 'random', () => (this.refuse('it draws random numbers.'), random()));
      const result = call(mapLeaves(args, (leaf) => standIns.get(leaf) ?? leaf) as unknown[]);
      store.watcher = undefined;
      const consumed = inputs.map((input) => standIns.get(input)!.isDisposed);
      const added = tf.engine().state.numTensors - countBefore + consumed.filter(Boolean).length;
      return [result, this.compile(result, added, consumed)];
    } finally {
      Reflect.set(Math, 'random', random);
      store.watcher = undefined;
      bridge.exports.kestrel_trace_cancel();
      for (const {handle} of this.variables.values()) bridge.exports.kestrel_release(handle);
      for (const [input, standIn] of standIns)
        (standIn.isDisposed ? (input as Tensor) : standIn).dispose();
    }
  }

  use(tensor: TensorInfo, operand: Operand): Operand | undefined {
    const {tf, variables} = this;
    if (isInput(tf, tensor) && tensor.id < this.firstOwnId) this.captured.add(tensor);
    if (!(tensor instanceof tf.Variable)) return undefined;
    if (tensor.dtype === 'string') return void this.refuse('it uses a variable of strings.');
    if (!variables.has(tensor)) {
      variables.set(tensor, this.store.bridge.retain(abi.traceInput(operand, true)));
    }
    // A kernel may hand its input on to TF.js, which then releases it.
    return abi.reshape(variables.get(tensor)!, tensor.shape);
  }

  upload(values: Values, shape: readonly number[], dtype: DataType): void {
    if (looksLikePixels(shape, dtype)) this.refuse('it uploads pixels. Pass them in as a tensor.');
    if (!this.knownUploads.has(fingerprintOf(values, shape, dtype))) {
      this.refuse('it makes a tensor of JavaScript data that changes between calls.');
    }
  }

  read(dataId: DataId): void {
    if (this.dataOfVariables.has(dataId)) this.refuse('it reads a variable.');
  }

  assign(): void {
    this.refuse('it assigns or makes a variable.');
  }

  private refuse(obstacle: string): void {
    this.obstacle ??= obstacle;
  }

  private compile(result: unknown, tensorsAdded: number, consumed: boolean[]): Replay | string {
    const {tf, store} = this;
    try {
      const outputs: Tensor[] = [];
      const template = mapLeaves(result, (leaf) => {
        if (isInput(tf, leaf) && leaf.dtype !== 'string')
          return (outputs.push(leaf), Replay.OUTPUT);
        if (!isObject(leaf)) return leaf;
        throw new Obstacle('a result is a string tensor, or an object that is not plain.');
      });
      if (this.obstacle !== undefined) return this.obstacle;
      const captured = [...this.captured];
      if (tensorsAdded !== outputs.length || captured.some(({isDisposed}) => isDisposed)) {
        return 'it keeps a tensor, or disposes of one that is not its own.';
      }
      const handle = within(tf, store.bridge, () =>
        store.bridge.compile(outputs.map((output) => store.operandOf(output))),
      );
      const variables = [...this.variables.keys()];
      const outputCount = outputs.length;
      return new Replay(tf, store, {handle, variables, captured, consumed, template, outputCount});
    } catch (error) {
      if (error instanceof WebAssembly.RuntimeError) throw error;
      return causeOf(error);
    }
  }
}
