// Times this backend beside its peers. docs/development.md describes the sections and options.
import os from 'node:os';
import {parseArgs} from 'node:util';

import {parseBinaries} from '../scripts/lib/cmake.mjs';
import {ScriptError, main} from '../scripts/lib/shell.mjs';
import {BYTE_TILES_SECTION} from './sections/byte-tiles.mjs';
import {FOOTPRINT_SECTIONS} from './sections/footprint.mjs';
import {HEAP_SECTION} from './sections/heap.mjs';
import {PEAK_SECTION} from './sections/peak.mjs';
import {READS_SECTION} from './sections/reads.mjs';
import {SCALING_SECTION} from './sections/scaling.mjs';
import {SESSION_SECTIONS} from './sections/sessions.mjs';
import {SHARING_SECTION} from './sections/sharing.mjs';
import {SPEED_SECTIONS} from './sections/speed.mjs';

/** @type {Record<string, import('./sections/section.mjs').Section>} */
const SECTIONS = {
  ...SPEED_SECTIONS,
  ...SESSION_SECTIONS,
  sharing: SHARING_SECTION,
  reads: READS_SECTION,
  ...FOOTPRINT_SECTIONS,
  heap: HEAP_SECTION,
  peak: PEAK_SECTION,
  scaling: SCALING_SECTION,
  'byte-tiles': BYTE_TILES_SECTION,
};

const MODEL_PACE = {rounds: 7, roundMs: 100, warmUpMs: 1000};

/**
 * @param {string} option
 * @param {string} text
 */
function parseCount(option, text) {
  if (!/^[1-9]\d*$/.test(text)) throw new ScriptError(`--${option} takes a count, not '${text}'.`);
  return Number(text);
}

await main(async () => {
  const {values: options, positionals} = parseArgs({
    allowPositionals: true,
    options: {
      filter: {type: 'string', default: ''},
      binary: {type: 'string', default: 'relaxed-simd'},
      threads: {type: 'string', default: '1'},
      rounds: {type: 'string'},
      compile: {type: 'boolean', default: false},
      chart: {type: 'string'},
      'js-flags': {type: 'string'},
    },
  });
  const names = Object.keys(SECTIONS);
  const unknown = positionals.find((name) => !names.includes(name));
  if (unknown) throw new ScriptError(`'${unknown}' is none of ${names.join(', ')}.`);
  if (options.chart && !/^browser(-ops)?$/.test(positionals.join())) {
    throw new ScriptError('--chart draws one section: name browser or browser-ops.');
  }
  const [binary] = parseBinaries(options.binary);
  const threads = parseCount('threads', options.threads);
  const rounds = options.rounds ? {rounds: parseCount('rounds', options.rounds)} : {};

  const filter = new RegExp(options.filter);
  const chosen = (positionals.length > 0 ? positionals : names)
    .map((name) => SECTIONS[name])
    .map((section) => ({
      ...section,
      workloads: section.workloads.filter((w) => filter.test(w.name)),
    }))
    .filter(({workloads}) => workloads.length > 0);
  if (chosen.length === 0) throw new ScriptError(`No workload matches ${filter}.`);

  console.log(`${os.cpus()[0].model}, ${os.availableParallelism()} cores`);
  for (const {title, workloads, pace, run} of chosen) {
    console.log(`\n== ${title}`);
    const {chart, compile: compiles, 'js-flags': jsFlags} = options;
    const settings = {binary, threads, chart, compiles, jsFlags};
    await run(workloads, {...settings, pace: {...MODEL_PACE, ...pace, ...rounds}});
  }
});
