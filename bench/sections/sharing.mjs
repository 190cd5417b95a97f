// The section on what threads cost where they cannot help.
import os from 'node:os';

import {tableRow} from '../../scripts/lib/table.mjs';
import {kestrel, withNodeEngines} from '../engines/node.mjs';
import {interleave} from '../race.mjs';
import {formatMs, formatRatio} from '../statistics.mjs';
import {MODELS} from '../workloads/models.mjs';

/** @typedef {import('../race.mjs').Engine} Engine */

const CORES = os.availableParallelism();
const WIDTHS = [58, 11, 11, 7];

/**
 * @typedef {object} Situation
 * @property {number} threads
 * @property {number} processes That run at once.
 * @property {string} method Of bench/engines/node-child.mjs. It returns milliseconds a call.
 */

/** @type {Record<string, Situation>} */
const SITUATIONS = {
  'CPU time at 30 frames a second': {threads: 2, processes: 1, method: 'cpuTimeOfFrames'},
  'four threads a core': {threads: 4 * CORES, processes: 1, method: 'time'},
  'a process on each core': {threads: 2, processes: CORES, method: 'time'},
};

/**
 * @param {Engine[]} engines
 * @param {string} method
 * @returns {(ms: number) => Promise<number>}
 */
const together = (engines, method) => async (ms) => {
  const times = await Promise.all(engines.map((engine) => engine.call(method, ms)));
  return engines.length / times.reduce((rate, time) => rate + 1 / time, 0);
};

/** @type {import('./section.mjs').Section} */
export const SHARING_SECTION = {
  title: 'What threads cost on a light load and on a busy machine',
  workloads: MODELS.filter(({name}) => ['facemesh', 'movenet-lightning'].includes(name)),
  pace: {rounds: 5, roundMs: 1000, warmUpMs: 2000},
  async run(workloads, {binary, pace}) {
    console.log(tableRow(WIDTHS, ['', 'one thread', 'threads', 'cost']));
    for (const {name} of workloads) {
      for (const [label, {threads, processes, method}] of Object.entries(SITUATIONS)) {
        const sides = [1, threads].flatMap((n) => Array(processes).fill(kestrel(binary, n)));
        await withNodeEngines(sides, binary, async (engines) => {
          for (const engine of engines) await engine.call('load', name);
          for (const engine of engines) await engine.call('time', pace.warmUpMs / 2);
          const groups = [engines.slice(0, processes), engines.slice(processes)];
          const timers = groups.map((group) => together(group, method));
          const [one, many] = await interleave(timers, pace);
          const cells = [formatMs(one.ms), formatMs(many.ms), formatRatio(many.ratio)];
          console.log(tableRow(WIDTHS, [`${name}: ${label}`, ...cells]));
        });
      }
    }
  },
};
