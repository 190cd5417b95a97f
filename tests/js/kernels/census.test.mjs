import assert from 'node:assert/strict';
import fs from 'node:fs';
import {test} from 'node:test';

import {KERNELS, TABLE} from './kernel-table.mjs';
import {tf} from './support.mjs';

const registered = (backend) => tf.getKernelsForBackend(backend).map(({kernelName}) => kernelName);

test('the kernels are those of the cpu backend and LogicalXor, each defined once', () => {
  const expected = [...registered('cpu'), 'LogicalXor'].sort();
  assert.deepEqual(registered('wasm').sort(), expected);
  assert.deepEqual(KERNELS.map(({name}) => name).sort(), expected);
});

test('every kernel that takes a tensor has a dtype rule', () => {
  const ruleless = KERNELS.filter(
    ({rules}) => !Object.values(rules).some(({allowed}) => allowed.length > 0),
  );
  assert.deepEqual(ruleless.map(({name}) => name).sort(), ['Fill', 'LinSpace', 'Range']);
});

test('docs/ops.md lists the kernels as tests/js/kernels/kernel-table.mjs prints them', () => {
  const page = fs.readFileSync(new URL('../../../docs/ops.md', import.meta.url), 'utf8');
  assert.equal(page.match(/\| Kernels \| Inputs \|\n.*\n((?:\|.*\n)+)/)[1].trim(), TABLE);
});
