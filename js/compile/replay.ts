// A compiled function of the C ABI, with what TF.js needs around a run of it.
import type {Tensor, Variable} from '@tensorflow/tfjs-core';

import type {Core} from '../core';
import {within} from '../native/context';
import type {Store} from '../store';
import {mapLeaves} from './structure';

interface Traced {
  readonly handle: number;
  /** The inputs that follow the arguments. */
  readonly variables: readonly Variable[];
  /** The tensors from outside that have become constants. */
  readonly captured: readonly Tensor[];
  /** For each input, whether the function disposes of it. */
  readonly consumed: readonly boolean[];
  /** The result, with OUTPUT in the place of each tensor. */
  readonly template: unknown;
  readonly outputCount: number;
}

const isDisposed = (tensor: Tensor): boolean => tensor.isDisposed;

export class Replay {
  static readonly OUTPUT = Symbol();

  constructor(
    private readonly tf: Core,
    private readonly store: Store,
    private readonly traced: Traced,
  ) {}

  /** Whether the function would now fail, or has been given other tensors to use. */
  get isOutdated(): boolean {
    return this.traced.captured.some(isDisposed) || this.traced.variables.some(isDisposed);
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
