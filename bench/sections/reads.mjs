// The section on awaited reads: how long they hold up the event loop, and what they cost.
import {tableRow} from '../../scripts/lib/table.mjs';
import {withBrowserEngines} from '../engines/browser.mjs';
import {kestrel, withNodeEngines} from '../engines/node.mjs';
import {interleave} from '../race.mjs';
import {formatMs, median} from '../statistics.mjs';
import {LONG_MODELS, MODELS} from '../workloads/models.mjs';

const WIDTHS = [58, 10, 14, 12, 11];

/**
 * @param {string} label
 * @param {import('./section.mjs').Section['workloads']} workloads
 * @param {import('../race.mjs').Pace} pace
 * @returns {(engines: import('../race.mjs').Engine[]) => Promise<void>}
 */
const measure =
  (label, workloads, pace) =>
  async ([{call}]) => {
    for (const {name} of workloads) {
      await call('load', name);
      const timers = ['timeAwaited', 'time'].map(
        (how) => (/** @type {number} */ ms) => call(how, ms),
      );
      const [, blocking] = await interleave(timers, pace);
      const stalls = [];
      for (let round = 0; round < pace.rounds; round++) stalls.push(await call('longestStall'));
      const times = [blocking.ms, median(stalls), Math.max(...stalls)].map(formatMs);
      console.log(
        tableRow(WIDTHS, [`${label}: ${name}`, ...times, `${Math.round(100 * blocking.ratio)}%`]),
      );
    }
  };

/** @type {import('./section.mjs').Section} */
export const READS_SECTION = {
  title: "Awaited reads: a call's longest stall of the event loop, and throughput beside dataSync",
  workloads: [...LONG_MODELS, ...MODELS.filter(({name}) => ['facemesh', 'selfie'].includes(name))],
  pace: {rounds: 9, roundMs: 150},
  async run(workloads, {binary, pace, compiles}) {
    console.log(tableRow(WIDTHS, ['', 'dataSync', 'median stall', 'worst stall', 'throughput']));
    for (const threads of [2, 1]) {
      const label = `Node, ${threads === 1 ? 'one thread' : 'two threads'}`;
      const ours = kestrel(binary, threads, label, compiles);
      await withNodeEngines([ours], binary, measure(label, workloads, pace));
    }
    for (const isOpen of [false, true]) {
      const label = `Chromium, ${isOpen ? 'not isolated' : 'two threads'}`;
      const setup = {threads: isOpen ? 1 : 2, compiles, isAlone: true, isOpen};
      await withBrowserEngines(workloads, setup, measure(label, workloads, pace));
    }
  },
};
