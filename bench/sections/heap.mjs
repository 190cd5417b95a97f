// The peak heap of programs and files whose memory is mostly weights.
import {tableRow} from '../../scripts/lib/table.mjs';
import {withBrowserEngines} from '../engines/browser.mjs';
import {OLD, kestrel, withNodeEngines} from '../engines/node.mjs';
import {generatedFile} from '../networks/index.mjs';
import {formatBytes, formatRatio} from '../statistics.mjs';
import {SEQUENCES} from '../workloads/files.mjs';
import {HEAVY_PROGRAMS} from '../workloads/heavy.mjs';

/** Enough for a file to replay its plan. */
const CALLS = 4;

/**
 * What we hold between calls, and then each engine's whole memory.
 * @param {import('../race.mjs').Engine[]} engines
 * @param {string} name
 */
async function heapsOf(engines, name) {
  const heaps = [];
  for (const {call} of engines) {
    await call('load', name);
    for (let i = 0; i < CALLS; i++) await call('time', 0);
    heaps.push(await call('heapBytes'));
  }
  return [await engines[0].call('bytesInUse'), ...heaps];
}

/** @type {import('./section.mjs').Section} */
export const HEAP_SECTION = {
  title: 'The heap of a loaded model, and its peak with activations, against the weights',
  workloads: [
    ...HEAVY_PROGRAMS,
    ...SEQUENCES.filter(({name}) => /16 tokens|new tokens/.test(name)),
  ],
  async run(workloads, {binary}) {
    const widths = [30, 11, 11, 7, 11, 7, 12];
    console.log(tableRow(widths, ['', 'weights', 'loaded', '', 'peak', '', OLD.label]));
    for (const workload of workloads) {
      const {name, file = '', weightBytes = generatedFile(file.split('/')[1]).length} = workload;
      const use = (/** @type {import('../race.mjs').Engine[]} */ engines) => heapsOf(engines, name);
      const [loaded, peak, old] = await (file
        ? withBrowserEngines([workload], {threads: 1, isAlone: true}, use)
        : withNodeEngines([kestrel(binary), OLD], binary, use));
      const cells = [loaded, peak].flatMap((ours) => [
        formatBytes(ours),
        formatRatio(ours / weightBytes),
      ]);
      console.log(
        tableRow(widths, [name, formatBytes(weightBytes), ...cells, old ? formatBytes(old) : '']),
      );
    }
  },
};
