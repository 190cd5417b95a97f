// Awaited reads. How long the event loop stands still is for the benchmark to say.
import assert from 'node:assert/strict';
import {execFile} from 'node:child_process';
import {test} from 'node:test';
import {setImmediate} from 'node:timers/promises';
import {promisify} from 'node:util';

import {MiB, occupy, pattern, randomIntegers, start, tf, valuesOf, watchRoom} from './support.mjs';

/** About 100 million cycles of exact arithmetic. */
function makeModel() {
  const weights = pattern([256, 256]);
  const step = (x) => tf.mod(tf.matMul(x, weights), 7);
  return (x) => tf.tidy(() => Array.from({length: 8}).reduce(step, x));
}
const inputOf = (seed) => pattern([600, 256], seed);

/** Reads until a worker leads, if there is to be one. */
async function warmUp(model, threads) {
  const {leader} = tf.backend().instance;
  do {
    const y = tf.tidy(() => model(inputOf(0)));
    await y.data();
    y.dispose();
  } while (threads > 1 && !leader.isReady);
}

for (const threads of [1, 2]) {
  const it = (name, body) =>
    test(`${name}, on ${threads} threads`, {timeout: 120_000}, async (t) => {
      const wasm = await start(t, {threads, heap: 256 * MiB});
      const model = makeModel();
      await warmUp(model, threads);
      await body(t, model, wasm);
    });

  it('the event loop turns during a read, whatever the timers and the clock say', async (t, model) => {
    const expected = valuesOf(() => model(inputOf(1)));
    let hasTurned = false;
    const {port1, port2} = new MessageChannel();
    port1.onmessage = () => ((hasTurned = true), port1.close());
    t.mock.timers.enable();
    t.mock.method(performance, 'now', () => 0);
    port2.postMessage(null);
    assert.deepEqual(await model(inputOf(1)).data(), expected);
    assert.ok(hasTurned);
  });

  it('a tiny read waits for no event, even during a long one', async (t, model) => {
    const order = [];
    const long = model(inputOf(1))
      .data()
      .then(() => order.push('long'));
    const turn = setImmediate().then(() => order.push('turn'));
    assert.deepEqual(await tf.add([1], [2]).array(), [3]);
    assert.deepEqual(order, []);
    await Promise.all([long, turn]);
  });

  it('long reads end in their order', async (t, model) => {
    const order = [];
    const client = async (name) => {
      for (let i = 0; i < 2; i++)
        order.push(
          await model(inputOf(i))
            .data()
            .then(() => name),
        );
    };
    await Promise.all(['a', 'b', 'c'].map(client));
    assert.equal(order.join(''), 'abcabc');
  });

  it('removing the backend settles its reads', async (t, model) => {
    const expected = [1, 2].map((seed) => valuesOf(() => model(inputOf(seed))));
    const reads = [1, 2].map((seed) => model(inputOf(seed)).data());
    await setImmediate();
    tf.removeBackend('wasm');
    assert.deepEqual(await Promise.all(reads), expected);
  });

  it('a failure rejects that read alone', async (t, model) => {
    const expected = valuesOf(() => model(inputOf(1)));
    const first = model(inputOf(1));
    const tooLarge = tf.add(tf.reshape(first, [-1, 1]), tf.range(0, 1000));
    const reads = [first.data(), tooLarge.data(), model(inputOf(1)).data()];
    await assert.rejects(reads[1], /out of memory/);
    assert.deepEqual([await reads[0], await reads[2]], [expected, expected]);

    const y = model(inputOf(1));
    const giveBack = occupy();
    await assert.rejects(y.data(), /out of memory/);
    giveBack();
    assert.deepEqual(await y.data(), expected);
  });

  it('seeded interleavings give the values of dataSync', async (t, plain, {compile}) => {
    const compiled = compile(plain);
    const expected = [0, 1, 2].map((seed) => valuesOf(() => plain(inputOf(seed))));
    for (const seed of [0, 1, 2]) valuesOf(() => compiled(inputOf(seed)));
    const below = randomIntegers(Number(process.env.KESTREL_SEED ?? threads));
    // The table of handles never shrinks.
    tf.dispose(Array.from({length: 1000}, () => tf.scalar(0)));
    const checkRoom = watchRoom();
    const held = [];
    const reads = [];
    const check = (seed) => (values) => assert.deepEqual(values, expected[seed]);
    const some = () => held[below(held.length)];
    const record = () => {
      const seed = below(3);
      held.push({seed, y: tf.tidy(() => (below(2) ? plain : compiled)(inputOf(seed)))});
      return held.at(-1);
    };
    const awaitOne = ({y, seed}) => reads.push(y.data().then(check(seed)));
    const actions = [
      record,
      () => awaitOne(record()),
      () => awaitOne(record()),
      () => awaitOne(some()),
      ({y, seed} = some()) => check(seed)(y.dataSync()),
      ({y, seed} = some()) => held.push({seed, y: tf.tidy(() => tf.neg(tf.neg(y)))}),
      () => held.splice(below(held.length), 1)[0].y.dispose(),
      () => held.pop().y.dispose(),
      () => tf.tensor(new Float32Array(below(8) * MiB)).dispose(),
      () => assert.deepEqual(Array.from(valuesOf(() => tf.add([1], [2]))), [3]),
      () => tf.tidy(() => void Array.from({length: 800}).reduce((x) => tf.neg(x), tf.scalar(1))),
      () => reads[below(reads.length)],
      () => setImmediate(),
      () => setImmediate(),
    ];
    for (let step = 0; step < 200; step++) {
      await (held.length === 0 ? record : actions[below(actions.length)])();
    }
    await Promise.all(reads);
    for (const {y} of held) y.dispose();
    checkRoom();
  });

  test(`Node waits for a read and then exits, on ${threads} threads`, async () => {
    const program = `
      const tf = require('@tensorflow/tfjs-core');
      require('tfjs-backend-kestrel').setThreadsCount(${threads});
      tf.setBackend('wasm').then(async () => {
        const {leader} = tf.backend().instance;
        const read = () => tf.matMul(tf.ones([700, 700]), tf.ones([700, 700])).data();
        while (leader && !leader.isReady) await read();
        read().then((values) => console.log(values[0]));
      });`;
    const options = {timeout: 60_000, cwd: new URL('../../..', import.meta.url)};
    const {stdout} = await promisify(execFile)(process.execPath, ['-e', program], options);
    assert.equal(stdout, '700\n');
  });
}
