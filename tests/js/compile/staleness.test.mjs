// A compiled function must give what the plain one gives, whatever differs between its first calls.
import assert from 'node:assert/strict';
import {test} from 'node:test';

import {onCpu, pattern, randomIntegers, tf} from '../reliability/support.mjs';
import {arrays, start} from './support.mjs';

const CALLS = 6;

/** `make` returns a function with a state of its own. Returns the compiled one. */
function assertLikePlain(counted, make, inputOf, message) {
  const [compiled, plain] = [counted(make()), make()];
  for (let call = 0; call < CALLS; call++) {
    const [got, expected] = [compiled, plain].map((fn) => arrays(fn(inputOf(call))));
    assert.deepEqual(got, expected, `${message}, call ${call}`);
  }
  return compiled;
}

const CHANGES = {
  'a counter that equals another constant':
    (n = 0) =>
    (x) =>
      x.mul(n++).add(1),
  'two constants that swap':
    (n = 0) =>
    (x) =>
      n++ % 2 ? x.mul(2).add(3) : x.mul(3).add(2),
  'the value of a fill':
    (n = 0) =>
    (x) =>
      x.add(tf.fill([6], n++)),
  'the sign of a zero':
    (n = 0) =>
    (x) =>
      tf.div(x, tf.fill([6], n++ % 2 ? -0 : 0)),
  'the start of a slice':
    (n = 0) =>
    (x) =>
      x.slice(n++, 1),
  'the shape of a result':
    (n = 0) =>
    (x) =>
      x.reshape(n++ % 2 ? [2, 3] : [3, 2]),
  'the order of the results':
    (n = 0) =>
    (x) =>
      n++ % 2 ? [x.neg(), x.abs()] : [x.abs(), x.neg()],
  'the op':
    (n = 0) =>
    (x) =>
      n++ % 2 ? x.sin() : x.cos(),
  'the previous argument':
    (previous = tf.zeros([6])) =>
    (x) =>
      [x.sub(previous), (previous = x)][0],
  'a captured tensor':
    (n = 0, tensors = [pattern([6], 11), pattern([6], 12)]) =>
    (x) =>
      x.add(tensors[n++ % 2]),
  'a variable':
    (n = 0, variables = [11, 12].map((seed) => tf.variable(pattern([6], seed)))) =>
    (x) =>
      x.add(variables[n++ % 2]),
  'one element of a large upload':
    (values = new Float32Array(6000)) =>
    (x) => (values[5999]++, x.add(tf.tensor(values, [1000, 6]).sum(0))),
  'a kept tensor that replaces a disposed one':
    (n = 0, kept = tf.zeros([6])) =>
    (x) => {
      const y = x.add(kept);
      kept.dispose();
      kept = tf.keep(tf.fill([6], ++n));
      return y;
    },
};

for (const [name, make] of Object.entries(CHANGES)) {
  test(`a change of ${name} is noticed, with one warning`, async (t) => {
    const {counted, warnings} = await start(t);
    const compiled = assertLikePlain(counted, make, (call) => pattern([6], call), name);
    assert.deepEqual([compiled.calls, warnings().length], [CALLS, 1]);
  });
}

test('an argument that the function also closes over is told from another', async (t) => {
  const {counted} = await start(t);
  const w = tf.tensor([3]);
  const gradient = () => (x) => tf.grad(() => w.square().add(x).sum())(x);
  const difference = () => (x) => x.mul(10).sub(w);
  for (const make of [gradient, difference]) {
    for (const pattern of ['wwwwww', 'wwwxxx', 'xxxwww', 'wxwxwx']) {
      const inputOf = (call) => (pattern[call] === 'w' ? w : tf.tensor([call + 5]));
      assertLikePlain(counted, make, inputOf, `${make.name} of ${pattern}`);
    }
  }
});

test('a read of a variable that lives on the cpu backend is noticed', async (t) => {
  const {counted, warnings} = await start(t);
  const rate = await onCpu(() => tf.variable(tf.scalar(1)));
  const compiled = counted((x) => x.mul(rate.dataSync()[0]));
  for (let call = 0; call < 3; call++) compiled(tf.scalar(1));
  rate.assign(tf.scalar(5));
  assert.equal(compiled(tf.scalar(1)).arraySync(), 5);
  assert.match(warnings()[0], /reads a variable/);
});

const SIDE = 4;
const square = (seed) => pattern([SIDE, SIDE], seed);
const indices = (n) => tf.tensor1d([n % SIDE, 1, 2, 0], 'int32');
const asImage = (x) => x.reshape([1, SIDE, SIDE, 1]);

/** Each makes a square of two others. It does something else for each `n`, which is 0, 1 or 2. */
const OPS = [
  (a, b, n) => a.add(n).sub(b),
  (a, b, n) => [tf.add, tf.sub, tf.maximum][n](a, b),
  (a, b, n) => [tf.sin, tf.abs, tf.tanh][n](a),
  (a, b, n) => tf.sub(...[a, b, a, a].slice(n, n + 2)),
  (a, b, n) => a.mul(tf.fill([SIDE], n)),
  (a, b, n) => a.add(tf.range(n, n + SIDE)),
  (a, b, n) => tf.concat([a, b]).slice(n, SIDE),
  (a, b, n) =>
    a.slice(0, SIDE - 1).pad(
      [
        [1, 0],
        [0, 0],
      ],
      n,
    ),
  (a, b, n) => tf.reverse(a, [[0], [1], [0, 1]][n]),
  (a, b, n) => tf.matMul(a, b, n === 1, n === 2),
  (a, b, n) => tf.cumsum(a, 1, n === 1, n === 2),
  (a, b, n) => b.add([tf.sum, tf.max, tf.min][n](a, 0)),
  (a, b, n) => tf.gather(a, indices(n)),
  (a, b, n) => a.add(tf.oneHot(indices(0), SIDE, n + 1, -1, 'float32')),
  (a, b, n) => tf.clipByValue(a, -n, 2),
  (a, b, n) => tf.leakyRelu(a, n / 4),
  (a, b, n) => tf.maxPool(asImage(a), n + 1, 1, 'same'),
  (a, b, n) => tf.conv2d(asImage(a), tf.ones([2, 2, 1, 1]), 1, 'same', 'NHWC', n + 1),
  (a, b, n) => tf.image.rotateWithOffset(asImage(a), n),
  (a, b, n) => tf.localResponseNormalization(asImage(a), 1, n + 1),
  (a, b, n) => a.div(3).cast(['float32', 'int32', 'bool'][n]).cast('float32'),
  (a, b, n, {tensors}) => a.mul(tensors[n]),
  (a, b, n, {tensors}) => a.add(tensors[n].dataSync()[0] + n),
  (a, b, n, {variables}) => tf.matMul(a, variables[n].square()),
];

test('seeded random functions replay unless one thing changes between calls', async (t) => {
  const {counted} = await start(t);
  const first = Number(process.env.KESTREL_SEED ?? 1);
  const outside = {
    tensors: [1, 2, 3].map(square),
    variables: [4, 5, 6].map((seed) => tf.variable(square(seed))),
  };
  for (let seed = first; seed < first + 10 * OPS.length; seed++) {
    const below = randomIntegers(seed);
    const ops = Array.from({length: 2 + below(6)}, (_, i) => ({
      op: OPS[below(OPS.length)],
      other: below(i + 1),
      n: below(3),
    }));
    const chosen = ops[below(ops.length)];
    chosen.op = OPS[seed % OPS.length];
    const makeWith =
      (change) =>
      (calls = 0) =>
      (x) => {
        const values = [x.neg(), x];
        for (const item of ops) {
          const n = (item.n + (item === chosen ? change * calls : 0)) % 3;
          values.push(item.op(values.at(-1), values[item.other], n, outside).reshape(x.shape));
        }
        calls++;
        return values.at(-1);
      };
    tf.tidy(() => {
      const inputOf = (call) => square(seed + call);
      const unchanging = assertLikePlain(counted, makeWith(0), inputOf, `seed ${seed}`);
      assert.equal(unchanging.calls, 2, `seed ${seed}`);
      unchanging.dispose();
      assertLikePlain(counted, makeWith(1), inputOf, `seed ${seed}, changing`).dispose();
    });
  }
});
