// Dims the background of a photo and boxes its faces, and times that beside the old backend.
//
//   npm start [-- photo.jpg [out.png]]
import {once} from 'node:events';
import fs from 'node:fs/promises';
import {createRequire} from 'node:module';
import path from 'node:path';
import {Worker} from 'node:worker_threads';

import * as tf from '@tensorflow/tfjs-core';
import {getBinaryName, getThreadsCount} from 'tfjs-backend-kestrel';

import {ScriptError, main} from '../../scripts/lib/shell.mjs';
import {tableRow} from '../../scripts/lib/table.mjs';
import {loadModels} from './models.mjs';
import {decodePhoto, drawPortrait, stretch} from './picture.mjs';
import {SAMPLE_PHOTO, STEPS, makePortrait, typicalTimes} from './pipeline.mjs';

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
 * @param {() => import('./pipeline.mjs').Portrait} runOurs
 * @param {import('./pipeline.mjs').Pixels} pixels
 */
async function race(runOurs, pixels) {
  const worker = new Worker(new URL('./old-backend.mjs', import.meta.url));
  const ours = [];
  const old = [];
  for (let run = 0; run < WARM_UP_RUNS + TIMED_RUNS; run++) {
    worker.postMessage(pixels);
    old.push((await once(worker, 'message'))[0].times);
    ours.push(runOurs().times);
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

await main(async () => {
  const sample = createRequire(import.meta.url).resolve(SAMPLE_PHOTO);
  const [input = sample, output = 'portrait.png', ...extra] = process.argv.slice(2);
  if (extra.length > 0) throw new ScriptError('Usage: npm start [-- photo.jpg [out.png]]');
  if (path.resolve(input) === path.resolve(output)) {
    throw new ScriptError(`The picture would overwrite the photo ${input}. Name another output.`);
  }
  const photo = await fs
    .readFile(input)
    .then(decodePhoto)
    .catch(failure(`Cannot read the photo ${input}`));
  const pixels = await stretch(photo);

  if (!(await tf.setBackend('wasm'))) throw new ScriptError('The backend did not start.');
  const models = await loadModels();
  const portrait = makePortrait(tf, models, pixels);
  const png = await drawPortrait(photo, portrait);
  await fs.writeFile(output, png).catch(failure(`Cannot write the picture ${output}`));

  console.log(`Picture  ${path.resolve(output)}`);
  console.log(`Faces    ${portrait.faces.length}`);
  console.log(`Binary   ${getBinaryName()}`);
  console.log(`Threads  ${getThreadsCount()}\n`);
  printTimes(await race(() => makePortrait(tf, models, pixels), pixels));
});
