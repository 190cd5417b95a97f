// What all kernels share: checked inputs, released temporaries, and errors that name the op.
import type {KernelConfig, NamedTensorInfoMap, TensorInfo} from '@tensorflow/tfjs-core';

import type {Backend} from './backend';
import type {Core} from './core';
import {checkDtype, type Rule} from './dtypes';
import {causeOf} from './native/arguments';
import {DEFERRED_FLAG} from './flags';
import {enter} from './native/context';
import type {Operand} from './native/operand';
import type {Store} from './store';

export type Rules = Record<string, Rule>;
export type Inputs<R extends Rules> = {
  [Name in keyof R]: R[Name] extends {optional: true}
    ? Operand | undefined
    : R[Name] extends {list: true}
      ? Operand[]
      : Operand;
};
export type Results = Operand | Operand[];

export interface Kernel {
  readonly name: string;
  readonly rules: Rules;
  run(store: Store, inputs: NamedTensorInfoMap, attrs: never): Results;
}

/** A list of at least one tensor, all of one dtype. */
function operandsOf(store: Store, list: unknown, name: string, rule: Rule): Operand[] {
  if (!Array.isArray(list) || list.length === 0) {
    throw new Error(`expected a list of at least one tensor as ${name}.`);
  }
  const infos = list as (TensorInfo | undefined)[];
  const operands = new Array<Operand>(infos.length);
  const dtype = infos[0]?.dtype;
  // Lists can be long, so this loop is kept lean.
  for (let i = 0; i < infos.length; i++) {
    const info = infos[i];
    if (info == null) throw new Error(`a tensor is missing from ${name}.`);
    if (i === 0 || info.dtype !== dtype) checkDtype(name, info.dtype, rule, dtype);
    operands[i] = store.operandOf(info);
  }
  return operands;
}

/** A kernel with named inputs, each under its dtype rule. */
export function kernel<R extends Rules, Attrs>(
  name: string,
  rules: R,
  body: (inputs: Inputs<R>, attrs: Attrs) => Results,
): Kernel {
  const entries = Object.entries(rules).map(([input, rule]) => ({input, rule}));
  // Kernels never nest, so every call fills the same record.
  const operands: Record<string, Results | undefined> = {};
  const run = (store: Store, inputs: NamedTensorInfoMap, attrs: Attrs): Results => {
    for (const {input, rule} of entries) {
      const info = inputs[input];
      if (info == null) {
        if (!rule.optional) throw new Error(`the input ${input} is missing.`);
        operands[input] = undefined;
      } else if (rule.list) {
        operands[input] = operandsOf(store, info, input, rule);
      } else {
        checkDtype(input, info.dtype, rule, rule.sameAs ? inputs[rule.sameAs]?.dtype : undefined);
        operands[input] = store.operandOf(info);
      }
    }
    return body(operands as Inputs<R>, attrs);
  };
  return {name, rules, run};
}

/** A kernel whose inputs are a list of at least one tensor, all of one dtype. */
export function listKernel<Attrs>(
  name: string,
  rule: Rule,
  body: (inputs: [Operand, ...Operand[]], attrs: Attrs) => Results,
): Kernel {
  const run = (store: Store, inputs: NamedTensorInfoMap, attrs: Attrs): Results => {
    const operands = operandsOf(
      store,
      Array.isArray(inputs) ? inputs : Object.values(inputs),
      'inputs',
      rule,
    );
    return body(operands as [Operand, ...Operand[]], attrs);
  };
  return {name, rules: {inputs: rule}, run};
}

/** An error whose whole message a spec of tfjs-core fixes, so that it cannot name the op. */
export class SpecifiedError extends Error {}

const NO_ATTRS = Object.freeze({});

function compute({bridge}: Store, result: Operand): void {
  const {handle} = result.base ?? result;
  if (handle !== 0) bridge.check(bridge.exports.kestrel_compute(handle));
}

export function configOf(tf: Core, {name, run}: Kernel): KernelConfig {
  return {
    kernelName: name,
    backendName: 'wasm',
    kernelFunc({inputs, attrs, backend}) {
      const {store} = backend as Backend;
      enter(tf, store.bridge);
      try {
        const results = run(store, inputs, (attrs ?? NO_ATTRS) as never);
        if (!tf.env().getBool(DEFERRED_FLAG)) {
          for (const result of [results].flat()) compute(store, result);
        }
        return Array.isArray(results)
          ? results.map((result) => store.publish(result))
          : store.publish(results);
      } catch (cause) {
        const asItIs = cause instanceof SpecifiedError || cause instanceof WebAssembly.RuntimeError;
        if (asItIs || !(cause instanceof Error)) throw cause;
        throw new Error(`${name}: ${causeOf(cause)}`, {cause});
      } finally {
        store.bridge.endKernel();
      }
    },
  };
}
