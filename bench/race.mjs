// Times engines in turns. A ratio is the median of the ratios within each short round, so a machine
// whose speed drifts still gives a fair result.
import {setTimeout as pause} from 'node:timers/promises';

import {difference} from '../scripts/lib/difference.mjs';
import {tableRow} from '../scripts/lib/table.mjs';
import {formatMs, formatRatio, median, summary} from './statistics.mjs';

/** Lets the threads of the engine before stop spinning. */
const PAUSE_MS = 20;

/** Of an output's largest magnitude. */
const TOLERANCE = 1e-3;

/** @typedef {import('./workloads/workload.mjs').Workload} Workload */

/**
 * A runner.mjs in another process.
 * @typedef {object} Engine
 * @property {string} label
 * @property {(method: string, ...args: unknown[]) => Promise<any>} call
 * @property {() => unknown} close
 * @property {(workload: Workload) => boolean} [accepts] Present if it is not TF.js. Unless the
 *   workload is a file, it then has its own weights or layout, so its outputs are not compared.
 */

/** @typedef {{rounds: number, roundMs: number, warmUpMs: number}} Pace */

/** @typedef {{name: string, results: Record<string, {ms: number, ratio: number}>}} Row */

/**
 * Warms up each contender and times them in turns. A ratio is a time over that of the first.
 * @param {((ms: number) => Promise<number> | number)[]} timers
 * @param {Pace} pace
 */
export async function interleave(timers, {rounds, roundMs, warmUpMs}) {
  for (const time of timers) await time(warmUpMs);
  const times = timers.map(() => /** @type {number[]} */ ([]));
  for (let round = 0; round < rounds; round++) {
    for (const [i, time] of timers.entries()) {
      await pause(PAUSE_MS);
      times[i].push(await time(roundMs));
    }
  }
  return times.map((own) => ({
    ms: median(own),
    ratio: median(own.map((ms, round) => ms / times[0][round])),
  }));
}

/** @param {Engine} engine */
export const timerOf = (engine) => (/** @type {number} */ ms) => engine.call('time', ms);

/**
 * Compares two calls, since the second finds weights packed, or changed by a training step.
 * @param {Engine[]} engines
 */
async function largestDifference(engines) {
  const [ours, ...others] = await Promise.all(
    engines.map(async ({call}) => [...(await call('sample')), ...(await call('sample'))]),
  );
  return Math.max(...others.map((outputs) => difference(ours, outputs)));
}

/**
 * Prints a row for each workload, and each peer's mean. Outputs that differ fail the process.
 * @param {Engine[]} engines Ours first.
 * @param {Workload[]} workloads
 * @param {Pace} pace
 */
export async function race(engines, workloads, pace) {
  const widths = [34, 16, ...engines.slice(1).map(() => 19)];
  console.log(tableRow(widths, ['', ...engines.map(({label}) => label)]));
  /** @type {Row[]} */
  const rows = [];
  for (const workload of workloads) {
    const {name, tolerance = TOLERANCE, warmUpMs = pace.warmUpMs} = workload;
    const runners = engines.filter(({accepts}) => accepts?.(workload) ?? true);
    for (const engine of runners) await engine.call('load', name);
    const error = await largestDifference(runners.filter(({accepts}) => workload.file || !accepts));
    const timed = await interleave(runners.map(timerOf), {...pace, warmUpMs});
    const results = Object.fromEntries(runners.map(({label}, i) => [label, timed[i]]));
    rows.push({name, results});

    const cells = engines.map(({label}, i) => {
      if (!results[label]) return '';
      const {ms, ratio} = results[label];
      return formatMs(ms) + (i === 0 ? '' : formatRatio(ratio).padStart(9));
    });
    if (error > tolerance) {
      cells.push(`OUTPUTS DIFFER by ${error.toPrecision(2)}`);
      process.exitCode = 1;
    }
    console.log(tableRow(widths, [name, ...cells]));
  }
  for (const {label} of engines.slice(1)) {
    console.log(summary(`Against ${label}`, ratiosAgainst(label, rows)));
  }
  return rows;
}

/**
 * @param {string} label
 * @param {Row[]} rows
 */
export const ratiosAgainst = (label, rows) =>
  rows.flatMap(({results}) => results[label]?.ratio ?? []);
