import assert from 'node:assert/strict';
import {test} from 'node:test';

import {loadPackage} from './loader/support.mjs';
import {pattern, start, tf} from './reliability/support.mjs';

function layer() {
  const [filter, bias] = [pattern([1, 1, 64, 32]), pattern([32])];
  return (x) => tf.tidy(() => tf.softmax(tf.relu6(tf.add(tf.conv2d(x, filter, 1, 'same'), bias))));
}

const outline = (steps) => steps.map(({ops, kernel}) => `${kernel}: ${ops}`);
const STEPS = ['direct: conv add relu6', 'softmax: softmax'];

test('it lists the steps of the real plan', async (t) => {
  const {profile} = await start(t, {threads: 2});
  const [run, x] = [layer(), pattern([1, 64, 64, 64])];
  tf.neg(x);
  assert.deepEqual(outline(profile(() => run(x))), ['pack weights: ', ...STEPS]);
  const steps = profile(() => run(x));
  assert.deepEqual(outline(steps), STEPS);
  const [{inputs, output, threads, ms, gigaMultiplyAddsPerSecond}] = steps;
  assert.deepEqual([inputs, output], ['[1,64,64,64] [1,1,64,32] [32]', '[1,64,64,32]']);
  assert.ok([1, 2].includes(threads));
  const expected = (64 * 64 * 64 * 32) / ms / 1e6;
  assert.ok(Math.abs(gigaMultiplyAddsPerSecond - expected) < 0.06 + expected / 100);
  assert.ok(steps.recordingMs > 0 && steps.planningMs > 0 && steps.runningMs > ms - 0.001);
  // The input, the sums and the result, beside what the first call and tf.neg have left.
  assert.equal(Math.round(steps.peakBytes / 2 ** 19), 7);
  assert.deepEqual(steps.result.dataSync(), run(x).dataSync());
  assert.ok(!Object.keys(steps).includes('result'));
});

test('it sees into a replay, and follows an async function', async (t) => {
  const {compile, profile} = await start(t);
  const [run, x] = [compile(layer()), pattern([1, 200, 200, 64])];
  for (let call = 0; call < 3; call++) run(x).dataSync();
  const steps = await profile(async () => (await run(x).data()).length);
  assert.deepEqual([outline(steps), steps.result], [STEPS, 200 * 200 * 32]);
});

test('it ends when the function fails, and names misuse', async (t) => {
  const {wasm} = loadPackage(t);
  assert.throws(() => wasm.profile(() => {}), /setBackend/);
  await tf.setBackend('wasm');
  assert.throws(() => wasm.profile(() => assert.fail('thrown')), /thrown/);
  await assert.rejects(
    wasm.profile(() => Promise.reject(new Error('rejected'))),
    /rejected/,
  );
  assert.throws(() => wasm.profile(() => wasm.profile(() => {})), /already open/);
  assert.equal(wasm.profile(() => {}).length, 0);
});

test('it names the tiles that the flag forces, which give the same bits', async (t) => {
  const {profile} = await start(t);
  t.after(() => tf.env().set('WASM_TILES', 'auto'));
  const [run, x] = [layer(), pattern([1, 9, 9, 64])];
  const [narrow, wide] = ['narrow', 'wide'].map((tiles) => {
    tf.env().set('WASM_TILES', tiles);
    const steps = profile(() => run(x));
    assert.equal(steps.tiles, tiles);
    return steps.result.dataSync();
  });
  assert.deepEqual(wide, narrow);
  tf.env().set('WASM_TILES', 'broad');
  assert.throws(() => x.dataSync(), /WASM_TILES must be 'auto', 'narrow' or 'wide', but is broad/);
});
