import assert from 'node:assert/strict';
import {test} from 'node:test';

import {MiB, bytesInUse, heapSize, occupy, start, tf, valuesOf} from '../reliability/support.mjs';

/** Adds 60 fills of 4 MiB, each of which lives for one turn of the loop. */
function sumOfFills(x) {
  let sum = x.clone();
  for (let i = 0; i < 60; i++) {
    const next = tf.tidy(() => sum.add(tf.fill([1024, 1024], i).square()));
    sum.dispose();
    sum = next;
  }
  return sum.max();
}

test('a replay keeps few of the values that depend on no input', async (t) => {
  const {compile} = await start(t, {heap: 96 * MiB});
  const compiled = compile(sumOfFills);
  for (let call = 0; call < 6; call++) {
    assert.deepEqual([...valuesOf(() => compiled(tf.fill([1024, 1024], call)))], [70210 + call]);
  }
  assert.ok(heapSize() < 64 * MiB, `The heap has ${heapSize() / MiB} MiB.`);
});

test('what all functions keep has one bound, and makes way for an upload', async (t) => {
  const {compile} = await start(t, {heap: 128 * MiB});
  const functions = Array.from({length: 20}, (_, i) =>
    compile((x) =>
      tf
        .range(i, i + MiB)
        .sqrt()
        .add(x)
        .min(),
    ),
  );
  const callAll = () =>
    functions.forEach((compiled, i) => {
      for (let call = 0; call < 3; call++) {
        assert.equal(valuesOf(() => compiled(tf.scalar(0)))[0], Math.fround(Math.sqrt(i)));
      }
    });
  callAll();
  assert.ok(bytesInUse() > 8 * MiB && bytesInUse() < 20 * MiB, `${bytesInUse() / MiB} MiB`);
  const giveBack = occupy();
  tf.tensor(new Float32Array(MiB / 2)).dispose();
  giveBack();
  callAll();
});
