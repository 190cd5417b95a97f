// reports.json holds model-written inputs, each after the public bug report that it names.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import {test} from 'node:test';

import {assertAlike, outcome, runKernel, tf} from './support.mjs';

const CASES = JSON.parse(fs.readFileSync(new URL('reports.json', import.meta.url), 'utf8'));

const valuesOf = (values, dtype) => (dtype === 'string' ? values : values.map(Number));

function decode(arg) {
  if (['NaN', 'Infinity', '-Infinity'].includes(arg)) return Number(arg);
  if (arg === null || typeof arg !== 'object') return arg;
  if (Array.isArray(arg)) return arg.map(decode);
  if (arg.$tensor) return tf.tensor(valuesOf(arg.$tensor, arg.dtype), arg.shape, arg.dtype);
  return Object.fromEntries(Object.entries(arg).map(([key, value]) => [key, decode(value)]));
}

for (const {id, kind, op, args, expect} of CASES) {
  const call =
    op === 'engine.runKernel' ? runKernel : op.split('.').reduce((at, key) => at[key], tf);
  const run = () => outcome(() => call(...decode(args)));
  test(`${kind}: ${id}`, () => {
    for (const deferred of [true, false]) {
      tf.env().set('WASM_DEFERRED_EXECUTION', deferred);
      if (expect.throws) {
        assert.throws(run, {name: 'Error', message: new RegExp(expect.throws)});
      } else {
        const expected = [expect].flat().map((x) => ({...x, values: valuesOf(x.values, x.dtype)}));
        assertAlike(run(), expected, 1e-4);
      }
    }
  });
}
