// What more cores than this machine has might give, by Amdahl's law.
import {tableRow} from '../../scripts/lib/table.mjs';
import {kestrel, withNodeEngines} from '../engines/node.mjs';
import {interleave, timerOf} from '../race.mjs';
import {formatMs, median} from '../statistics.mjs';
import {MODELS} from '../workloads/models.mjs';

/** @typedef {{steps: {ms: number, threads: number}[], otherMs: number}} Profile */

/**
 * The share of one thread's time that is outside the steps which two threads split.
 * @param {Profile} one
 * @param {Profile} two
 */
function serialShare({steps, otherMs}, two) {
  const sum = (/** @type {Profile['steps']} */ list) =>
    list.reduce((all, {ms}) => all + ms, otherMs);
  return sum(steps.filter((_, i) => two.steps[i].threads === 1)) / sum(steps);
}

/** @type {import('./section.mjs').Section} */
export const SCALING_SECTION = {
  title: 'One and two threads as measured, and an estimate for more',
  workloads: MODELS,
  async run(workloads, {binary, pace, compiles}) {
    const widths = [26, 10, 10, 7, 13, 13];
    console.log(
      tableRow(widths, ['', '1 thread', '2 threads', 'serial', '4, estimated', '8, estimated']),
    );
    const descriptions = [1, 2].map((threads) => kestrel(binary, threads, 'kestrel', compiles));
    await withNodeEngines(descriptions, binary, async (engines) => {
      for (const {name} of workloads) {
        for (const {call} of engines) await call('load', name);
        const times = await interleave(engines.map(timerOf), pace);
        const shares = [];
        for (let round = 0; round < pace.rounds; round++) {
          shares.push(
            serialShare(await engines[0].call('profile'), await engines[1].call('profile')),
          );
        }
        const share = median(shares);
        const estimates = [4, 8].map((threads) => times[0].ms * (share + (1 - share) / threads));
        const measured = times.map(({ms}) => formatMs(ms));
        const serial = `${(100 * share).toFixed(0)}%`;
        console.log(tableRow(widths, [name, ...measured, serial, ...estimates.map(formatMs)]));
      }
    });
  },
};
