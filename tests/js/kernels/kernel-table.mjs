// The shim's kernels with their dtype rules. Run this file to print the table of docs/ops.md.
import {fileURLToPath} from 'node:url';

import {buildSync} from 'esbuild';

const entry = fileURLToPath(new URL('../../../js/kernels/index.ts', import.meta.url));
const [{text}] = buildSync({
  entryPoints: [entry],
  bundle: true,
  format: 'esm',
  write: false,
}).outputFiles;
export const {KERNELS} = await import(`data:text/javascript,${encodeURIComponent(text)}`);

const LETTERS = {float32: 'f', int32: 'i', bool: 'b', complex64: 'c', string: 's'};

function describe([input, rule]) {
  const dtypes = rule.sameAs
    ? `as ${rule.sameAs}`
    : rule.allowed.map((dtype) => LETTERS[dtype]).join('');
  return `${input}${rule.optional ? '?' : ''}: ${dtypes}`;
}

const rows = new Map();
for (const {name, rules} of KERNELS.toSorted((a, b) => (a.name < b.name ? -1 : 1))) {
  const inputs = Object.entries(rules).map(describe).join(', ') || 'none';
  rows.set(inputs, [...(rows.get(inputs) ?? []), name]);
}
export const TABLE = [...rows]
  .map(([inputs, names]) => `| ${names.join(', ')} | ${inputs} |`)
  .join('\n');

if (process.argv[1] === fileURLToPath(import.meta.url)) console.log(TABLE);
