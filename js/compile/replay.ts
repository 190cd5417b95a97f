// A compiled function of the C ABI, with what TF.js needs around a run of it.
import type {DataId, Tensor, Variable} from '@tensorflow/tfjs-core';

import type {Core} from '../core';
import {within} from '../native/context';
import type {Store} from '../store';
import {describe, mapLeaves} from './structure';

interface Traced {
  readonly handle: number;
  /** The inputs that follow the arguments. */
  readonly variables: readonly Variable[];
  /** The tensors from outside that have become constants. */
  readonly captured: readonly Tensor[];
  /** The data from outside that it reads in JavaScript. */
  readonly dataRead: readonly DataId[];
  /** For each input, whether the function disposes of it. */
  readonly consumed: readonly boolean[];
  /** The result, with OUTPUT in the place of each tensor. */
  readonly template: unknown;
  readonly outputCount: number;
  /** Of the constants that only the replay holds. */
  readonly uploadedBytes: number;
}

const isDisposed = (tensor: Tensor): boolean => tensor.isDisposed;

export class Replay {
  static readonly OUTPUT = Symbol();
  readonly capturedIds: readonly number[];

  constructor(
    private readonly tf: Core,
    private readonly store: Store,
    readonly traced: Traced,
  ) {
    this.capturedIds = traced.captured.map(({id}) => id);
  }

  /** Whether the function would now fail, or has been given other tensors to use. */
  get isOutdated(): boolean {
    const {captured, variables, dataRead} = this.traced;
    const isGone = (dataId: DataId) => !this.tf.engine().state.tensorInfo.has(dataId);
    return captured.some(isDisposed) || variables.some(isDisposed) || dataRead.some(isGone);
  }

  /** A tape, or the function itself, can tell when an argument is a tensor that it closes over. */
  closesOver(inputs: readonly Tensor[]): boolean {
    return inputs.some(({id}) => this.capturedIds.includes(id));
  }

  /** The same for two calls only if they did the same to the same things. */
  fingerprint(): string {
    const {handle, variables, dataRead, consumed, template} = this.traced;
    return JSON.stringify([
      this.store.bridge.digest(handle),
      [variables.map(({id}) => id), this.capturedIds, dataRead.map(describe), consumed],
      mapLeaves(template, (leaf) => (typeof leaf === 'symbol' ? leaf.toString() : describe(leaf))),
    ]);
  }

  run(inputs: readonly Tensor[]): unknown {
    const {tf, store} = this;
    const {handle, variables, consumed, template, outputCount} = this.traced;
    const outputs = within(tf, store.bridge, () => {
      const operands = [...inputs, ...variables].map((input) => store.operandOf(input));
      return store.bridge.run(handle, operands, outputCount).map((made) => store.publish(made));
    });
    inputs.forEach((input, i) => consumed[i] && input.dispose());
    let next = 0;
    return mapLeaves(template, (leaf) =>
      leaf === Replay.OUTPUT ? tf.engine().makeTensorFromTensorInfo(outputs[next++]!) : leaf,
    );
  }

  release(): void {
    if (this.store.isOpen) this.store.bridge.exports.kestrel_function_release(this.traced.handle);
  }
}
