import assert from 'node:assert/strict';
import {test} from 'node:test';

import {agrees, outcome, tf} from './support.mjs';

agrees('einsum', (r) => {
  const sizes = Object.fromEntries([...'bijk'].map((label) => [label, r.int(1, 5)]));
  const equation = r.pick(
    'ij,jk->ik',
    'bij,bkj->kbi',
    'i,j->ji',
    'bij->jb',
    'ij,ij->',
    'bi,bi->b',
    'ij,j->i',
  );
  const terms = equation.split('->')[0].split(',');
  return tf.einsum(
    equation,
    ...terms.map((term) => r.tensor([...term].map((label) => sizes[label]))),
  );
});

test('einsum multiplies complex numbers, and says that it cannot sum them', () => {
  const z = () => tf.complex([1, 0], [0, 1]);
  assert.deepEqual(outcome(() => tf.einsum('i,i->i', z(), z()))[0].values, [1, 0, -1, 0]);
  assert.throws(() => outcome(() => tf.einsum('i->', z())), /Einsum: complex64 cannot be summed/);
});

test('einsum counts bools in int32, and refuses a result that repeats a label', () => {
  const counted = outcome(() => tf.einsum('i->', tf.tensor([true, true])));
  assert.deepEqual(counted, [{shape: [], dtype: 'int32', values: [2]}]);
  assert.throws(() => outcome(() => tf.einsum('i->ii', tf.ones([2]))), /repeats a label/);
});
