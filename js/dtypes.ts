// The rule that each input of each kernel declares, and the one check that applies them.
import type {DataType} from '@tensorflow/tfjs-core';

export interface Rule {
  readonly allowed: readonly DataType[];
  /** An earlier input whose dtype this one must have. */
  readonly sameAs?: string;
  readonly optional?: boolean;
  /** The input is a list of tensors. */
  readonly list?: boolean;
}

export const oneOf = (...allowed: DataType[]): Rule => ({allowed});

export const FLOAT = oneOf('float32');
export const INT = oneOf('int32');
export const BOOL = oneOf('bool');
export const STRING = oneOf('string');
export const NUMERIC = oneOf('float32', 'int32');
export const REAL = oneOf('float32', 'int32', 'bool');
export const COMPLEX = oneOf('complex64');
export const NUMBER = oneOf('float32', 'int32', 'bool', 'complex64');
export const ORDERED = oneOf('float32', 'int32', 'bool', 'string');
export const ANY = oneOf('float32', 'int32', 'bool', 'complex64', 'string');

export const sameAs = (input: string, rule = ANY): Rule => ({...rule, sameAs: input});
export const optional = (rule: Rule): Rule & {optional: true} => ({...rule, optional: true});
export const several = (rule: Rule): Rule & {list: true} => ({...rule, list: true});

/** `expected` is the dtype of the input that the rule's `sameAs` names. */
export function checkDtype(name: string, dtype: DataType, rule: Rule, expected?: DataType): void {
  if (expected !== undefined && dtype !== expected) {
    throw new Error(
      `${name} is ${dtype} but ${rule.sameAs ?? 'the first'} is ${expected}. ` +
        'Cast one of them so that both have the same dtype.',
    );
  }
  if (!rule.allowed.includes(dtype)) {
    throw new Error(
      `${name} is ${dtype} but must be ${rule.allowed.join(' or ')}. Cast it with tf.cast.`,
    );
  }
}
