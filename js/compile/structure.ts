// The arguments and results of a compiled function: tensors within arrays and plain objects.
import type {Tensor} from '@tensorflow/tfjs-core';

import type {Core} from '../core';

const DEEPEST = 32;

/** Says why a call cannot be replayed, as the rest of a sentence that begins with "because". */
export class Obstacle extends Error {}

const tagOf = (value: unknown): string => Object.prototype.toString.call(value).slice(8, -1);

function isContainer(value: unknown): value is Record<string, unknown> {
  if (Array.isArray(value)) return true;
  // Whatever realm it is from, a plain object is one link from the end of its chain.
  const prototype: unknown = tagOf(value) === 'Object' ? Object.getPrototypeOf(value) : undefined;
  return prototype === null || (prototype !== undefined && !Object.getPrototypeOf(prototype));
}

/** A copy of the arrays and plain objects of `value`, in which all else has gone through `map`. */
export function mapLeaves(value: unknown, map: (leaf: unknown) => unknown, depth = 0): unknown {
  if (!isContainer(value)) return map(value);
  if (depth > DEEPEST) throw new Obstacle('its arguments or results nest too deeply.');
  const copy = (item: unknown) => mapLeaves(item, map, depth + 1);
  if (Array.isArray(value)) return value.map(copy);
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, copy(item)]));
}

export const isObject = (value: unknown): value is object => Object(value) === value;

/** A variable is no input: a function may assign it, so it has to get that very object. */
export const isInput = (tf: Core, value: unknown): value is Tensor =>
  value instanceof tf.Tensor && !(value instanceof tf.Variable);

const identities = new WeakMap<object, number>();
let identityCount = 0;

/** An object counts by its identity. */
export function describe(value: unknown): string {
  if (typeof value === 'symbol') throw new Obstacle('an argument is a symbol.');
  if (!isObject(value)) return `${typeof value} ${Object.is(value, -0) ? '-0' : String(value)}`;
  if (!identities.has(value)) identities.set(value, identityCount++);
  return `#${identities.get(value)}`;
}

/** What a trace is kept under, and the different tensors among the arguments. */
export function signatureOf(tf: Core, args: unknown[]): {key: string; inputs: Tensor[]} {
  const numbers = new Map<Tensor, number>();
  const outline = mapLeaves(args, (leaf) => {
    if (isInput(tf, leaf)) {
      if (leaf.isDisposed) throw new Error('compile: an argument is a disposed tensor.');
      if (leaf.dtype === 'string') throw new Obstacle('an argument is a string tensor.');
      if (!numbers.has(leaf)) numbers.set(leaf, numbers.size);
      return `${numbers.get(leaf)} ${leaf.dtype} ${leaf.shape.join()}`;
    }
    if (tagOf(leaf) !== 'Object' && typeof leaf === 'object' && leaf !== null) {
      throw new Obstacle(`an argument is a ${tagOf(leaf)}, whose contents may change.`);
    }
    // An instance of a class, such as a model, counts with its own fields.
    const hasFields = tagOf(leaf) === 'Object' && !(leaf instanceof tf.Variable);
    return [leaf, ...(hasFields ? Object.values(leaf as Record<string, unknown>) : [])]
      .map(describe)
      .join('\0');
  });
  return {key: JSON.stringify(outline), inputs: [...numbers.keys()]};
}
