// Runs models and training steps on two threads, and fails if memory grows after the warm-up.
//
//   npm run soak [-- --seconds N]
import {setImmediate} from 'node:timers/promises';
import {parseArgs} from 'node:util';
import v8 from 'node:v8';

import {collectGarbage} from '../js/loader/support.mjs';
import {heapSize, MiB, randomIntegers, tf} from '../js/reliability/support.mjs';
import {loadJobs} from './jobs.mjs';

const WARM_UP_ROUNDS = 100;
const READINGS = 12;
/** The engine's type feedback is on the JavaScript heap too, and comes and goes. */
const JS_NOISE = MiB / 2;

const {values: options} = parseArgs({options: {seconds: {type: 'string', default: '600'}}});
const seconds = Number(options.seconds);
if (!(seconds > 0)) throw new Error(`--seconds must be above 0, but is ${options.seconds}.`);

const wasm = await import('tfjs-backend-kestrel');
wasm.setThreadsCount(2);
if (!(await tf.setBackend('wasm')) || wasm.getThreadsCount() !== 2) {
  throw new Error('The backend did not start on two threads.');
}
const jobs = await loadJobs(tf);
const below = randomIntegers(1);
let rounds = 0;

async function round(shareOf = () => below(1001) / 1000) {
  for (const job of jobs) await job(shareOf());
  rounds++;
  await setImmediate();
}

const mebibytes = (bytes) => `${(bytes / MiB).toFixed(2)} MiB`;

function takeReading(time) {
  // Array buffers are freed after the collection that finds them dead.
  collectGarbage();
  collectGarbage();
  // The engine goes on compiling for minutes, into spaces of their own.
  const js = v8
    .getHeapSpaceStatistics()
    .filter((space) => !/code|trusted/.test(space.space_name))
    .reduce((sum, space) => sum + space.space_used_size, process.memoryUsage().arrayBuffers);
  const reading = {wasm: heapSize(), js, tensors: tf.memory().numTensors};
  console.log(
    `${time.toFixed(0).padStart(5)} s, ${rounds} rounds: wasm heap ${mebibytes(reading.wasm)}, ` +
      `JavaScript heap ${mebibytes(reading.js)}, ${reading.tensors} tensors`,
  );
  return reading;
}

console.log(`Warming up ${wasm.getBinaryName()} on two threads, for ${WARM_UP_ROUNDS} rounds.`);
while (rounds < WARM_UP_ROUNDS) await round(rounds % 10 === 0 ? () => 1 : undefined);

rounds = 0;
const start = performance.now();
const elapsed = () => (performance.now() - start) / 1000;
const readings = [takeReading(0)];
for (let i = 1; i <= READINGS; i++) {
  while (elapsed() < (seconds * i) / READINGS) await round();
  readings.push(takeReading(elapsed()));
}

// A leak raises the floor of the JavaScript heap, and noise only its peaks.
const floorOf = (some) => Math.min(...some.map(({js}) => js));
const js = floorOf(readings.slice(-3)) - floorOf(readings.slice(0, 3));
const heap = readings.at(-1).wasm - readings[0].wasm;
const tensors = readings.at(-1).tensors - readings[0].tensors;
const flat = heap === 0 && js <= JS_NOISE && tensors === 0;
console.log(
  `${flat ? 'Flat' : 'GROWING'}: over ${rounds} rounds the wasm heap grew by ${mebibytes(heap)}, ` +
    `the JavaScript heap by ${mebibytes(js)} and the tensors by ${tensors}.`,
);
process.exitCode = flat ? 0 : 1;
