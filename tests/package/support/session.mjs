// What fixtures/session.mjs needs, and what it must report.
import assert from 'node:assert/strict';

import {OnnxGraph} from '../../../scripts/lib/onnx-file.mjs';

const g = new OnnxGraph();
const x = g.input([2], 'int64', 'x');
g.output(g.op('Add', [x, x]), 'y');

export const MODEL_FILE = {'model.mjs': `export default [${[...g.encode()]}];`};

export function assertSessionRan({threads, ...rest}, hasThreads = true) {
  assert.deepEqual(rest, {y: `${2 ** 41},-6`, isOne: true});
  assert.equal(threads > 1, hasThreads);
}
