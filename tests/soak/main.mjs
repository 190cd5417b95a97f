// Runs models and training steps on two threads, and fails if memory grows after the warm-up.
//
//   npm run soak [-- --seconds N --seed N --sessions]
import {setImmediate} from 'node:timers/promises';
import {parseArgs} from 'node:util';

import {randomIntegers, tf} from '../js/reliability/support.mjs';
import {GAUGES} from './gauges.mjs';
import {loadJobs} from './jobs.mjs';
import {soakOfSessions} from './sessions.mjs';

// Enough to fill the cache of plans.
const WARM_UP_ROUNDS = 600;
const READINGS = 12;

const {values: options} = parseArgs({
  options: {
    seconds: {type: 'string', default: '600'},
    seed: {type: 'string', default: '1'},
    sessions: {type: 'boolean'},
  },
});
const seconds = Number(options.seconds);
if (!(seconds > 0)) throw new Error(`--seconds must be above 0, but is ${options.seconds}.`);
const seed = Number(options.seed);
if (!Number.isInteger(seed)) throw new Error(`--seed must be an integer, but is ${options.seed}.`);

async function soakOfTensors() {
  const wasm = await import('tfjs-backend-kestrel');
  wasm.setThreadsCount(2);
  if (!(await tf.setBackend('wasm')) || wasm.getThreadsCount() !== 2) {
    throw new Error('The backend did not start on two threads.');
  }
  return {binary: wasm.getBinaryName(), jobs: await loadJobs(tf, wasm.compile), gauges: GAUGES};
}

const {binary, jobs, gauges} = await (options.sessions ? soakOfSessions() : soakOfTensors());
const below = randomIntegers(seed);
let rounds = 0;

async function round(shareOf = () => below(1001) / 1000) {
  for (const job of jobs) await job(shareOf());
  rounds++;
  await setImmediate();
}

const printRow = (cells) => console.log(cells.map((cell) => String(cell).padStart(13)).join(''));

async function takeReading(time) {
  const reading = [];
  for (const gauge of gauges) reading.push(await gauge.read());
  printRow([time.toFixed(0), rounds, ...reading]);
  return reading;
}

console.log(`Warming up ${binary} on two threads, for ${WARM_UP_ROUNDS} rounds.`);
while (rounds < WARM_UP_ROUNDS) await round(rounds % 10 === 0 ? () => 1 : undefined);

rounds = 0;
printRow(['seconds', 'rounds', ...gauges.map(({name}) => name)]);
const readings = [await takeReading(0)];
const start = performance.now();
const elapsed = () => (performance.now() - start) / 1000;
for (let i = 1; i <= READINGS; i++) {
  do await round();
  while (elapsed() < (seconds * i) / READINGS);
  readings.push(await takeReading(elapsed()));
}

const growth = gauges.map(({noise}, gauge) => {
  // A leak raises the floor of a noisy gauge, and noise only its peaks.
  const span = noise > 0 ? 3 : 1;
  const floorOf = (some) => Math.min(...some.map((reading) => reading[gauge]));
  return floorOf(readings.slice(-span)) - floorOf(readings.slice(0, span));
});
printRow(['growth', '', ...growth]);
const growing = gauges.filter(({noise}, gauge) => growth[gauge] > noise).map(({name}) => name);
console.log(growing.length > 0 ? `GROWING: ${growing.join(', ')}.` : `Flat over ${rounds} rounds.`);
process.exitCode = growing.length > 0 ? 1 : 0;
