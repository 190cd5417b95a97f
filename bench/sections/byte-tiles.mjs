// Our tiles for bytes beside XNNPACK's. src/kernels/bytes/choice.cc follows what this shows.
import path from 'node:path';

import {buildTargets} from '../../scripts/lib/cmake.mjs';
import {nodeFor} from '../../scripts/lib/nodes.mjs';
import {ROOT, ScriptError, capture} from '../../scripts/lib/shell.mjs';
import {tableRow} from '../../scripts/lib/table.mjs';

/** @type {import('./section.mjs').Section} */
export const BYTE_TILES_SECTION = {
  title: 'Multiply-adds a nanosecond of each tile for bytes, the chosen one first',
  workloads: ['1x768x3072', '128x384x1536', '3136x24x144', '49x4608x512'].map((name) => ({name})),
  async run(workloads, {binary}) {
    buildTargets(binary, ['kestrel_byte_tiles']);
    const program = path.join(ROOT, 'build', binary, 'kestrel_byte_tiles.js');
    const {node, env} = nodeFor(binary);
    for (const [i, {name}] of workloads.entries()) {
      const printed = capture(node, [program, ...name.split('x')], env);
      if (!printed) throw new ScriptError(`${program} failed.`);
      const rows = printed.split('\n').map((line) => line.split('\t'));
      const widths = [14, ...rows.map(([tile]) => tile.length + 1)];
      if (i === 0) console.log(tableRow(widths, ['', ...rows.map(([tile]) => tile)]));
      console.log(tableRow(widths, [name, ...rows.map(([, rate]) => rate)]));
    }
  },
};
