// Dims the background of a photo and boxes its faces, and times that beside the old backend.
//
//   npm start [-- photo.jpg [out.png]]
import {once} from 'node:events';
import fs from 'node:fs/promises';
import {createRequire} from 'node:module';
import path from 'node:path';
import {parseArgs} from 'node:util';
import {Worker} from 'node:worker_threads';

import * as tf from '@tensorflow/tfjs-core';
import {compile, getBinaryName, getThreadsCount, profile} from 'tfjs-backend-kestrel';

import {ScriptError, main} from '../../scripts/lib/shell.mjs';
import {tableRow} from '../../scripts/lib/table.mjs';
import {loadModels} from './models.mjs';
import {decodePhoto, drawPortrait, stretch} from './picture.mjs';
import {NO_PEOPLE, SAMPLE_PHOTO, STEPS, portraitJob, typicalTimes} from './pipeline.mjs';

const USAGE = `Usage: npm start [-- photo.jpg [out.png]]

Dims the background of a photo and boxes its faces. The output's name ends in .png, .jpg or .webp.`;

/** @type {Record<string, 'png' | 'jpeg' | 'webp' | undefined>} */
const FORMATS = {'.png': 'png', '.jpg': 'jpeg', '.jpeg': 'jpeg', '.webp': 'webp'};

/** The engine optimises code only once it has run for a while, so the first runs do not count. */
const WARM_UP_RUNS = 8;
const TIMED_RUNS = 9;

/**
 * @param {string} what
 * @returns {(error: Error) => never}
 */
const failure = (what) => (error) => {
  const cause = error.message.split('\n')[0].replace(/^E[A-Z]+: |, \w+( '.*')?$/g, '');
  throw new ScriptError(`${what}: ${cause}.`);
};

/**
 * Lets the backends take turns, so that a machine whose speed drifts is fair to both.
 * @param {() => Promise<import('./pipeline.mjs').Portrait>} runOurs
 * @param {import('./pipeline.mjs').Pixels} pixels
 */
async function race(runOurs, pixels) {
  const worker = new Worker(new URL('./old-backend.mjs', import.meta.url));
  const ours = [];
  const old = [];
  for (let run = 0; run < WARM_UP_RUNS + TIMED_RUNS; run++) {
    worker.postMessage(pixels);
    old.push((await once(worker, 'message'))[0].times);
    ours.push((await runOurs()).times);
  }
  await worker.terminate();
  return [ours, old].map((runs) => typicalTimes(runs.slice(WARM_UP_RUNS)));
}

/** @param {number[][]} times */
function printTimes([ours, old]) {
  const widths = [28, 9, 12, 9];
  console.log(
    tableRow(widths, [`Median of ${TIMED_RUNS} runs`, 'kestrel', 'old backend', 'ratio']),
  );
  [...STEPS, 'Total'].forEach((step, i) => {
    const cells = [ours[i], old[i]].map((ms) => `${ms.toFixed(1)} ms`);
    console.log(tableRow(widths, [step, ...cells, `${(old[i] / ours[i]).toFixed(1)}x`]));
  });
  console.log('\nThe old backend is @tensorflow/tfjs-backend-wasm. Under Node it has one thread.');
}

/** @param {import('tfjs-backend-kestrel').Profile<unknown>} steps */
function printSlowest(steps) {
  console.log(`\nThe slowest of kestrel's ${steps.length} steps, from profile():`);
  const slowest = steps.toSorted((a, b) => b.ms - a.ms).slice(0, 3);
  console.table(slowest, ['kernel', 'output', 'threads', 'ms']);
}

await main(async () => {
  const sample = createRequire(import.meta.url).resolve(SAMPLE_PHOTO);
  const {values, positionals} = parseArgs({allowPositionals: true, strict: false});
  if (values.help || values.h) return console.log(USAGE);
  const [input = sample, output = 'portrait.png', ...extra] = positionals;
  if (extra.length + Object.keys(values).length > 0) throw new ScriptError(USAGE);
  const format = FORMATS[path.extname(output).toLowerCase()];
  if (!format)
    throw new ScriptError(`Cannot write ${output}: end its name in .png, .jpg or .webp.`);
  if (path.resolve(input) === path.resolve(output)) {
    throw new ScriptError(`The picture would overwrite the photo ${input}. Name another output.`);
  }
  const photo = await fs
    .readFile(input)
    .then(decodePhoto)
    .catch(failure(`Cannot read the photo ${input}`));
  const pixels = await stretch(photo);

  if (!(await tf.setBackend('wasm'))) throw new ScriptError('The backend did not start.');
  const job = portraitJob(tf, await loadModels(), compile);
  const portrait = await job(pixels);
  const bytes = await drawPortrait(photo, portrait, format);
  await fs.writeFile(output, bytes).catch(failure(`Cannot write the picture ${output}`));

  console.log(`Picture  ${path.resolve(output)}`);
  console.log(`Faces    ${portrait.hasPeople ? portrait.faces.length : `0 (${NO_PEOPLE})`}`);
  console.log(`Binary   ${getBinaryName()}`);
  console.log(`Threads  ${getThreadsCount()}\n`);
  printTimes(await race(() => job(pixels), pixels));
  printSlowest(await profile(() => job(pixels)));
});
