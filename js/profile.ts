// profile(): the steps of the plans that a function really runs.
import type {TensorContainer} from '@tensorflow/tfjs-core';

import {activeStore, followTilesFlag} from './backend';
import type {Core} from './core';
import * as abi from './generated/abi';
import {within} from './native/context';
import type {Profile, profile, ProfileStep} from './public';
import type {Store} from './store';

/** See kestrel_profile_end. */
interface Report {
  steps: {
    ops: string[];
    inputs: number[][];
    output: number[];
    kernel: string;
    multiplyAdds: number;
    threads: number;
    ms: number;
  }[];
  computingMs: number;
  planningMs: number;
  peakBytes: number;
  tiles: 'narrow' | 'wide';
}

const rounded = (value: number, digits: number): number => Number(value.toFixed(digits));
const shapeText = (shape: number[]): string => `[${shape.join()}]`;

function rowOf({
  ops,
  inputs,
  output,
  kernel,
  multiplyAdds,
  threads,
  ms,
}: Report['steps'][0]): ProfileStep {
  return {
    ops: ops.join(' '),
    inputs: inputs.map(shapeText).join(' '),
    output: shapeText(output),
    kernel,
    threads,
    ms: rounded(ms, 4),
    gigaMultiplyAddsPerSecond: ms > 0 ? rounded(multiplyAdds / ms / 1e6, 1) : 0,
  };
}

function end(tf: Core, {bridge}: Store): Report {
  const words = within(tf, bridge, () => bridge.copy(abi.profileEnd())) as Int32Array;
  const bytes = new Uint8Array(words.buffer);
  return JSON.parse(tf.util.decodeString(bytes.subarray(0, bytes.indexOf(0)))) as Report;
}

function run(tf: Core, fn: () => unknown): Profile<unknown> | Promise<Profile<unknown>> {
  if (typeof fn !== 'function') throw new TypeError('profile: expected a function.');
  const store = activeStore(tf);
  if (store === undefined) throw new Error("profile: await tf.setBackend('wasm') first.");
  const {bridge} = store;
  followTilesFlag(tf, bridge);
  // Earlier work is not the function's.
  bridge.check(bridge.exports.kestrel_compute_all());
  bridge.check(bridge.exports.kestrel_profile_begin());
  const start = performance.now();

  const abort = (error: unknown): never => {
    if (store.isOpen) end(tf, store);
    throw error;
  };
  const finish = (result: unknown): Profile<unknown> => {
    try {
      for (const {dataId} of tf.tensor_util.getTensorsInContainer(result as TensorContainer)) {
        const operand = store.find(dataId);
        if (operand !== undefined) bridge.computeSome(operand, 0);
      }
    } catch (error) {
      abort(error);
    }
    const elapsed = performance.now() - start;
    const {steps, computingMs, planningMs, peakBytes, tiles} = end(tf, store);
    const rows = Object.assign(steps.map(rowOf), {
      recordingMs: rounded(Math.max(0, elapsed - computingMs), 3),
      planningMs: rounded(planningMs, 3),
      runningMs: rounded(
        steps.reduce((sum, {ms}) => sum + ms, 0),
        3,
      ),
      peakBytes,
      tiles,
    });
    // Not enumerable, so that console.table leaves it out.
    return Object.defineProperty(rows, 'result', {value: result}) as Profile<unknown>;
  };

  let result: unknown;
  try {
    result = fn();
  } catch (error) {
    abort(error);
  }
  return tf.util.isPromise(result) ? result.then(finish, abort) : finish(result);
}

export const profileFor = (tf: Core) => ((fn: () => unknown) => run(tf, fn)) as typeof profile;
