// The sections that need a new process for each figure: start-up, the heap, and batches.
import {tableRow} from '../../scripts/lib/table.mjs';
import {withBrowserEngines} from '../engines/browser.mjs';
import {OLD, kestrel, spawnEngine, withNodeEngines} from '../engines/node.mjs';
import {interleave, timerOf} from '../race.mjs';
import {formatBytes, formatMs, formatRatio, median, summary} from '../statistics.mjs';
import {FILES} from '../workloads/files.mjs';
import {BATCHED_MODELS, MODELS} from '../workloads/models.mjs';

/** @typedef {import('./section.mjs').Section} Section */

const BATCH = 10;

/** After the first inference, so that a heap that grows in later ones is seen. */
const FURTHER_CALLS = 2;

const WIDTHS = [26, 10, 12, 7, 13, 12, 7];

/**
 * @param {string} name
 * @param {number[]} times
 * @param {number} timeRatio
 * @param {number[]} heaps
 */
function printRow(name, times, timeRatio, heaps) {
  const time = [...times.map(formatMs), formatRatio(timeRatio)];
  const heap = [...heaps.map(formatBytes), formatRatio(heaps[1] / heaps[0])];
  console.log(tableRow(WIDTHS, [name, ...time, ...heap]));
}

/**
 * @param {import('../engines/node.mjs').NodeEngine} description
 * @param {import('../../scripts/lib/cmake.mjs').Binary} binary
 * @param {string} name
 * @returns {Promise<{ms: number, heap: number}>}
 */
async function coldStart({label, setup}, binary, name) {
  const engine = spawnEngine(label, binary);
  try {
    const ms = await engine.call('coldStart', setup, name);
    for (let i = 0; i < FURTHER_CALLS; i++) await engine.call('time', 0);
    return {ms, heap: await engine.call('heapBytes')};
  } finally {
    engine.close();
  }
}

/**
 * @param {import('../engines/node.mjs').NodeEngine} description
 * @param {import('../../scripts/lib/cmake.mjs').Binary} binary
 */
function timeToReady({label, setup}, binary) {
  const engine = spawnEngine(label, binary);
  return engine.call('timeToReady', setup).finally(engine.close);
}

/** @type {Section['run']} */
async function startUp(workloads, {binary, pace}) {
  console.log(tableRow(WIDTHS, ['', 'kestrel', OLD.label, '', 'kestrel heap', 'old heap']));
  const starts = [kestrel(binary), OLD].map((engine) => () => timeToReady(engine, binary));
  const [ours, old] = await interleave(starts, pace);
  const cells = [formatMs(ours.ms), formatMs(old.ms), formatRatio(old.ratio)];
  console.log(tableRow(WIDTHS, ['until ready, with no model', ...cells]));
  const [timeRatios, heapRatios] = /** @type {number[][]} */ ([[], []]);
  for (const {name} of workloads) {
    const rounds = [];
    for (let round = 0; round < pace.rounds; round++) {
      rounds.push([
        await coldStart(kestrel(binary), binary, name),
        await coldStart(OLD, binary, name),
      ]);
    }
    const sides = [rounds.map(([ours]) => ours), rounds.map(([, old]) => old)];
    const times = sides.map((side) => median(side.map(({ms}) => ms)));
    const heaps = sides.map((side) => Math.max(...side.map(({heap}) => heap)));
    const timeRatio = median(rounds.map(([ours, old]) => old.ms / ours.ms));
    printRow(name, times, timeRatio, heaps);
    timeRatios.push(timeRatio);
    heapRatios.push(heaps[1] / heaps[0]);
  }
  console.log(summary("The old backend's time over ours", timeRatios));
  console.log(summary("The old backend's heap over ours", heapRatios));
}

/** @type {Section['run']} */
const startUpOfFiles = (workloads, {threads, pace}) =>
  withBrowserEngines(workloads, {threads}, async (engines) => {
    console.log(tableRow(WIDTHS, ['', 'kestrel', 'its runtime']));
    const ratios = [];
    for (const workload of workloads) {
      const starts = engines
        .filter(({accepts}) => accepts?.(workload) ?? true)
        .map(({again}) => async () => {
          const engine = await again();
          return engine.call('firstResult', workload.name).finally(engine.close);
        });
      const [ours, peer] = await interleave(starts, pace);
      console.log(
        tableRow(WIDTHS, [
          workload.name,
          formatMs(ours.ms),
          formatMs(peer.ms),
          formatRatio(peer.ratio),
        ]),
      );
      ratios.push(peer.ratio);
    }
    console.log(summary("The runtime's time over ours", ratios));
  });

/** @type {Section['run']} */
async function batches(workloads, {binary, pace}) {
  console.log(
    tableRow(WIDTHS, ['', 'batch 1', `batch ${BATCH}`, '', 'heap at 1', `heap at ${BATCH}`]),
  );
  for (const {name} of workloads) {
    await withNodeEngines([kestrel(binary), kestrel(binary)], binary, async (engines) => {
      await engines[0].call('load', name, {batch: 1});
      await engines[1].call('load', name, {batch: BATCH});
      const timed = await interleave(engines.map(timerOf), pace);
      const heaps = await Promise.all(engines.map((engine) => engine.call('heapBytes')));
      printRow(name, [timed[0].ms, timed[1].ms], timed[1].ratio, heaps);
    });
  }
}

/** @type {Record<string, Section>} */
export const FOOTPRINT_SECTIONS = {
  startup: {
    title: 'Start-up with the first inference, and peak heap',
    workloads: MODELS,
    pace: {rounds: 3},
    run: startUp,
  },
  'files-startup': {
    title: 'From loading the scripts to the first result of a file, in Chromium',
    workloads: FILES,
    pace: {rounds: 5},
    run: startUpOfFiles,
  },
  batch: {title: `A batch of ${BATCH} against one`, workloads: BATCHED_MODELS, run: batches},
};
