// How near a whole model comes to the multiply-adds that one core can do at best.
import fs from 'node:fs';
import path from 'node:path';

import {ROOT, capture, run} from '../../scripts/lib/shell.mjs';
import {tableRow} from '../../scripts/lib/table.mjs';
import {toolchain} from '../../scripts/lib/toolchain.mjs';
import {kestrel, withNodeEngines} from '../engines/node.mjs';
import {interleave, timerOf} from '../race.mjs';
import {formatMs} from '../statistics.mjs';
import {MOBILENETS} from '../workloads/models.mjs';

/** A fraction of a millisecond: V8 optimises a function between calls, never during one. */
const STEPS = 100_000;

/** Returns a timer whose result is the milliseconds of one multiply-add at the peak. */
async function compilePeak() {
  const {bin, env} = toolchain();
  const [object, binary] = ['peak.o', 'peak.wasm'].map((name) => path.join(ROOT, 'build', name));
  const emcc = path.join(bin, 'emcc');
  run(emcc, ['-c', '-O3', '-mrelaxed-simd', 'bench/sections/peak.c', '-o', object], {env});
  // emcc's own link would first build a set of system libraries, which this has no use for.
  const llvm = String(capture(path.join(bin, 'em-config'), ['LLVM_ROOT'], env));
  run(path.join(llvm, 'wasm-ld'), [object, '--no-entry', '-o', binary], {env});
  const {instance} = await WebAssembly.instantiate(fs.readFileSync(binary));
  const {spin, multiplyAddsPerStep} = /** @type {Record<string, Function>} */ (instance.exports);
  return (/** @type {number} */ ms) => {
    const start = performance.now();
    let steps = 0;
    for (; performance.now() - start < ms; steps += STEPS) spin(STEPS, 0.5);
    return (performance.now() - start) / (steps * multiplyAddsPerStep());
  };
}

/** @param {number} ms Of one multiply-add, which is two operations. */
const gflops = (ms) => (2e-6 / ms).toFixed(1);

/** @type {import('./section.mjs').Section} */
export const PEAK_SECTION = {
  title: "Share of one core's peak of relaxed multiply-adds",
  workloads: MOBILENETS,
  async run(workloads, {binary, pace, compiles}) {
    const timePeak = await compilePeak();
    const widths = [26, 10, 14, 8, 13, 6];
    console.log(
      tableRow(widths, ['', 'kestrel', 'multiply-adds', 'GFLOP/s', 'peak GFLOP/s', 'share']),
    );
    await withNodeEngines([kestrel(binary, 1, 'kestrel', compiles)], binary, async ([engine]) => {
      for (const {name} of workloads) {
        const count = await engine.call('multiplyAdds', name);
        await engine.call('load', name);
        const [model, peak] = await interleave([timerOf(engine), timePeak], pace);
        const rates = [gflops(model.ms / count), gflops(peak.ms)];
        const share = `${(100 * count * peak.ratio).toFixed(0)}%`;
        const cells = [formatMs(model.ms), `${(count / 1e6).toFixed(0)} M`, ...rates, share];
        console.log(tableRow(widths, [name, ...cells]));
      }
    });
  },
};
