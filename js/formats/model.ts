// A loaded model: checks its inputs, and records its program or replays a plan of it.
import type {ModelTensorInfo, NamedTensorMap, Tensor} from '@tensorflow/tfjs-core';

import type {Backend} from '../backend';
import {remember} from '../compile/recent';
import type {Core} from '../core';
import {DEFERRED_FLAG, WINOGRAD_FLAG} from '../flags';
import * as abi from '../generated/abi';
import {forget, within} from '../native/context';
import {Operand} from '../native/operand';
import {drop, type Graph, hold, type Program} from './program';
import type {FileModel, ModelInputs} from './public';
import {fail, numbersOf} from './tensors';

const MOST_PLANS = 8;
const MOST_SEEN = 64;
/** An integer input of up to this size may steer a model, as a sample rate does. */
const LONGEST_SWITCH = 8;

/** What a format makes of a file. */
export interface Parsed {
  readonly program: Program;
  /** Its inputs are the model's and then the states, and so are its outputs. */
  readonly graph: Graph;
  readonly inputs: ModelTensorInfo[];
  readonly outputs: ModelTensorInfo[];
  /** The shapes of float tensors that start as zeros, and last from one call to the next. */
  readonly states: number[][];
  /** As `@tensorflow/tfjs-tflite`: inputs widen to float32, and several outputs come by name. */
  readonly isLikeTfjsTflite: boolean;
}

export class Model implements FileModel {
  readonly inputs: ModelTensorInfo[];
  readonly outputs: ModelTensorInfo[];
  private backend: Backend | undefined;
  private states: Operand[] = [];
  /** The handles of compiled functions. */
  private readonly plans = new Map<string, number>();
  /** Whether the inputs of one earlier call may yet be compiled. */
  private readonly seen = new Map<string, boolean>();
  /** Whether short integer inputs are constants of a plan. */
  private isSteered = false;

  constructor(
    private readonly tf: Core,
    backend: Backend,
    private readonly parsed: Parsed,
  ) {
    this.backend = backend;
    this.inputs = parsed.inputs;
    this.outputs = parsed.outputs;
    try {
      parsed.program.prune(parsed.graph);
      this.withBridge(() => parsed.program.fold(parsed.graph));
      this.resetStates();
    } catch (error) {
      this.dispose();
      throw error;
    }
  }

  predict(inputs: ModelInputs): Tensor | Tensor[] | NamedTensorMap {
    const names = this.outputs.map(({name}) => name);
    const results = this.execute(inputs, names);
    if (!Array.isArray(results) || !this.parsed.isLikeTfjsTflite) return results;
    return Object.fromEntries(results.map((result, i) => [names[i], result]));
  }

  execute(
    inputs: ModelInputs,
    outputs: string | string[] = this.outputs.map(({name}) => name),
  ): Tensor | Tensor[] {
    const {tf, backend} = this;
    if (backend === undefined) fail('The model has been disposed.');
    const wanted = [outputs].flat().map((name) => {
      const index = this.outputs.findIndex((output) => output.name === name);
      return index >= 0
        ? index
        : fail(`The model has no output '${name}', but ${namesOf(this.outputs)}.`);
    });
    const tensors = this.checked(inputs);
    const {store} = backend;
    const made = this.withBridge(() => {
      if (this.states.length > 0 || this.parsed.program.draws.size > 0) store.watcher?.assign();
      const operands = tensors.map((tensor) => hold(store.operandOf(tensor)));
      let results: Operand[] = [];
      try {
        results = this.run([...operands, ...this.states]);
        // Handles of their own, since TF.js counts their references from here on.
        const copies = wanted.map((index) => abi.reshape(results[index], results[index].shape));
        if (!tf.env().getBool(DEFERRED_FLAG)) copies.forEach(abi.compute);
        this.setStates(results.slice(this.outputs.length));
        return copies.map((copy) => store.publish(copy));
      } finally {
        [...operands, ...results].forEach(drop);
      }
    });
    const results = made.map((info) => tf.engine().makeTensorFromTensorInfo(info, backend));
    return results.length === 1 ? results[0] : results;
  }

  resetStates(): void {
    this.withBridge(() =>
      this.setStates(this.parsed.states.map((shape) => abi.fill('float32', shape, 0))),
    );
  }

  dispose(): void {
    if (this.backend?.store.isOpen) {
      this.withBridge(() => {
        this.setStates([]);
        this.parsed.program.dispose();
        for (const plan of this.plans.values()) this.release(plan);
      });
    }
    this.backend = undefined;
  }

  private withBridge<T>(body: () => T): T {
    const {store} = this.backend ?? fail('The model has been disposed.');
    if (!store.isOpen) fail("The model's backend has been removed. Load it again.");
    try {
      return within(this.tf, store.bridge, body);
    } finally {
      forget(store.bridge);
    }
  }

  private setStates(states: Operand[]): void {
    states.forEach(hold);
    this.states.forEach(drop);
    this.states = states;
  }

  private checked(given: ModelInputs): Tensor[] {
    const {inputs, tf} = this;
    const isList = Array.isArray(given) || given instanceof tf.Tensor;
    const list = isList ? [given].flat() : inputs.map(({name}) => given?.[name]);
    const stray = isList
      ? undefined
      : Object.keys(given ?? {}).find((key) => !inputs.some(({name}) => name === key));
    if (stray !== undefined) fail(`The model has no input '${stray}', but ${namesOf(inputs)}.`);
    if (list.length !== inputs.length) {
      fail(`The model takes ${inputs.length} inputs (${namesOf(inputs)}), but got ${list.length}.`);
    }
    return inputs.map(({name, shape, dtype}, i) => {
      const x: unknown = list[i];
      const wants = () => `the model wants ${dtype}${shape ? ` of shape [${shape.join()}]` : ''}`;
      if (!(x instanceof tf.Tensor))
        fail(`The input '${name}' is ${x == null ? 'missing' : 'no tensor'}, but ${wants()}.`);
      if (x.isDisposed) fail(`The input '${name}' is a disposed tensor.`);
      const widens = this.parsed.isLikeTfjsTflite && (x.dtype === 'int32' || x.dtype === 'bool');
      const fits =
        !shape ||
        (shape.length === x.rank &&
          shape.every((size, axis) => size === -1 || size === x.shape[axis]));
      if (!fits || (x.dtype !== dtype && !widens)) {
        fail(`The input '${name}' is ${x.dtype} of shape [${x.shape.join()}], but ${wants()}.`);
      }
      return x;
    });
  }

  /** The first call with some shapes records the ops, the second also traces them, and the rest replay. */
  private run(inputs: Operand[]): Operand[] {
    const {program, graph} = this.parsed;
    const {store} = this.backend!;
    const mayUseWinograd = this.tf.env().getBool(WINOGRAD_FLAG);
    abi.winogradUse(mayUseWinograd);
    // Within compile(), the outer trace takes the ops. And a plan would repeat random numbers.
    if (store.watcher !== undefined || program.draws.size > 0) return program.record(graph, inputs);

    const isSwitch = (x: Operand) => x.dtype !== 'float32' && x.size <= LONGEST_SWITCH;
    const isFixed = inputs.map((x) => this.isSteered && isSwitch(x));
    const given = inputs.map((x, i) =>
      isFixed[i] ? Operand.of(store.bridge.copy(x), x.shape, x.dtype) : x,
    );
    const parts = given.map(
      (x, i) => `${x.dtype} ${x.shape.join()} ${isFixed[i] ? numbersOf(x).join() : ''}`,
    );
    const key = `${mayUseWinograd} ${parts.join('|')}`;

    const plan = this.plans.get(key);
    if (plan !== undefined) {
      remember(this.plans, key, plan, MOST_PLANS);
      try {
        return store.bridge
          .run(
            plan,
            given.filter((_, i) => !isFixed[i]),
            graph.outputs.length,
          )
          .map(hold);
      } catch (error) {
        // The program's own error names the op.
        if (error instanceof WebAssembly.RuntimeError) throw error;
        return program.record(graph, given);
      }
    }
    const isDue = this.seen.get(key);
    if (!isDue) {
      remember(this.seen, key, isDue === undefined, MOST_SEEN);
      return program.record(graph, given);
    }

    abi.traceBegin();
    try {
      const results = program.record(
        graph,
        given.map((x, i) => (isFixed[i] ? x : abi.traceInput(x, false))),
      );
      try {
        this.release(remember(this.plans, key, store.bridge.compile(results), MOST_PLANS));
        this.seen.delete(key);
      } catch (error) {
        if (error instanceof WebAssembly.RuntimeError) throw error;
        this.seen.set(key, false);
        this.isSteered ||= inputs.some(isSwitch);
      }
      return results;
    } finally {
      abi.traceCancel();
    }
  }

  private release(plan: number | undefined): void {
    if (plan !== undefined) this.backend!.store.bridge.exports.kestrel_function_release(plan);
  }
}

const namesOf = (infos: readonly ModelTensorInfo[]): string =>
  infos.map(({name}) => `'${name}'`).join(', ');
