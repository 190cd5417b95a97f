// runKernel and converted graphs skip the checks of tfjs-core, so each kernel gets bad calls here.
import assert from 'node:assert/strict';
import {test} from 'node:test';
import {inspect} from 'node:util';
import vm from 'node:vm';

import {damaged} from './damage.mjs';
import {call, recordSamples, resultsOf} from './samples.mjs';
import {MiB, pattern, randomIntegers, start, tf, watchRoom} from './support.mjs';

const SEED = Number(process.env.KESTREL_SEED ?? 1);
const CALLS_PER_ARGUMENT = 25;
const HANG_MS = 60_000;

/** A TypeError or a RangeError is the shim stumbling, with a message that helps nobody. */
const isOrdinary = (error) =>
  [Error, SyntaxError].some((type) => error.name === type.name) &&
  (error.cause === undefined || isOrdinary(error.cause));

function checkResult(tensor) {
  const {shape, dtype, size} = tensor;
  assert.ok(shape.every((length) => Number.isInteger(length) && length >= 0));
  let values;
  try {
    values = tensor.dataSync();
  } catch (error) {
    return assert.match(error.message, /out of memory/);
  }
  assert.equal(values.length, dtype === 'complex64' ? 2 * size : size);
}

/** Returns whether the call was accepted. */
function tryCall(sample) {
  return tf.tidy(() => {
    let results;
    try {
      results = call(sample);
    } catch (error) {
      if (isOrdinary(error)) return false;
      throw error;
    }
    results.forEach(checkResult);
    return true;
  });
}

test('a damaged call gives a result or an ordinary error, and harms nothing', async (t) => {
  await start(t, {heap: 32 * MiB});
  const samples = recordSamples();
  const bystander = pattern([1000]);
  const pending = tf.neg(bystander);
  const elements = bystander.dataSync();
  const expected = samples.map(resultsOf);
  // The table of handles never shrinks, so it gets its full size first.
  tf.tidy(() => void tf.unstack(tf.zeros([700, 0])));
  const tensors = tf.backend().numDataIds();
  const assertNoLeak = watchRoom();

  const below = randomIntegers(SEED);
  const counts = {accepted: 0, refused: 0};
  const findings = new Map();
  for (const sample of samples) {
    const arguments_ = Object.keys({...sample.inputs, ...sample.attrs}).length;
    let latest;
    const spoil = () => {
      for (let i = 0; i < CALLS_PER_ARGUMENT * arguments_; i++) {
        counts[tryCall((latest = damaged(sample, below))) ? 'accepted' : 'refused']++;
      }
    };
    try {
      // Unlike a test's timeout, this one can interrupt a loop.
      vm.runInNewContext('spoil()', {spoil}, {timeout: HANG_MS});
    } catch (error) {
      const text = inspect(latest, {
        depth: 4,
        maxArrayLength: 6,
        breakLength: Infinity,
        compact: true,
      });
      findings.set(sample.name, `${(error.cause ?? error).stack.split('\n', 3).join('')}\n${text}`);
    }
  }
  assert.equal(findings.size, 0, [...findings.values()].join('\n\n'));
  t.diagnostic(`${samples.length} samples, damaged: ${inspect(counts)}`);
  assert.ok(counts.accepted > 1000 && counts.refused > 1000);

  assert.equal(tf.backend().numDataIds(), tensors);
  assertNoLeak();
  assert.deepEqual(bystander.dataSync(), elements);
  assert.deepEqual(
    pending.dataSync(),
    elements.map((value) => -value),
  );
  assert.deepEqual(samples.map(resultsOf), expected);
});
