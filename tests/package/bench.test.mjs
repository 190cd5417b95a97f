// Checks the benchmark's arithmetic, and that its sections run. Speed itself is never asserted.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import {test} from 'node:test';

import {drawChart} from '../../bench/chart.mjs';
import {interleave, race} from '../../bench/race.mjs';
import {difference} from '../../scripts/lib/difference.mjs';
import {ROOT} from '../../scripts/lib/shell.mjs';
import {emptyProject, execute} from './support/project.mjs';

const PACE = {rounds: 3, roundMs: 0, warmUpMs: 0};

const bench = (args, cwd) =>
  execute(process.execPath, [path.join(ROOT, 'bench/main.mjs'), '--rounds=1', ...args], {cwd});

test('a ratio is taken within each round, after the warm-up', async () => {
  const timer = (times) => () => times.shift();
  const [, peer] = await interleave([timer([99, 1, 2, 10]), timer([99, 3, 20, 30])], PACE);
  assert.deepEqual(peer, {ms: 20, ratio: 3});
});

test('a difference is relative to its output, and no NaN or missing value passes', () => {
  assert.equal(
    difference(
      [
        [1, NaN, Infinity],
        [100, 201],
      ],
      [
        [1, NaN, Infinity],
        [100, 200],
      ],
    ),
    0.005,
  );
  for (const actual of [[[1, NaN]], [[1, Infinity]], [[1]], [[1, 2], []]]) {
    assert.equal(difference(actual, [[1, 2]]), Infinity);
  }
});

test('outputs that differ are marked, and fail the process', async (t) => {
  const log = t.mock.method(console, 'log', () => {});
  const engine = (label, value) => ({label, call: (method) => (method === 'time' ? 1 : [[value]])});
  await race([engine('ours', 1.01), engine('peer', 1)], [{name: 'row'}], PACE);
  const {exitCode} = process;
  process.exitCode = undefined;
  assert.equal(exitCode, 1);
  assert.match(log.mock.calls[1].arguments[0], /^row .* OUTPUTS DIFFER by 0\.010$/);
});

test("the chart's bars are speeds over the old backend's", () => {
  const results = {
    kestrel: {ms: 2, ratio: 1},
    'old backend': {ms: 8, ratio: 4},
    'LiteRT.js': {ms: 4, ratio: 2},
  };
  const svg = drawChart([{name: 'model', results}], 'method');
  const lengths = [...svg.matchAll(/<rect x[^>]* width="([\d.]+)"/g)].map((m) => Number(m[1]));
  const [ours, liteRt, old] = lengths.slice(-3);
  assert.deepEqual([ours / old, liteRt / old], [4, 2]);
  assert.match(svg, /<title>4\.0× /);
});

test('the sections under Node print their rows', async () => {
  const sections = ['ops', 'families', 'new-families', 'threads-small', 'startup', 'batch', 'peak'];
  const filter = 'maxpool 2x2|unary: relu|einsum|^facemesh$|^handlandmark';
  const {stdout} = await bench([...sections, '--filter', filter]);
  const printed = stdout.split('\n== ').slice(1);
  assert.equal(printed.length, sections.length);
  for (const section of printed) assert.match(section, /\d ms .*\d[x%]$/m);
  assert.match(stdout, /^handlandmark-full .* \d+ M /m);
});

test('the section on sharing the machine prints its three situations', async () => {
  const {stdout} = await bench(['sharing', '--filter', '^facemesh$']);
  assert.equal(stdout.match(/^facemesh: .*\d ms .*\dx$/gm).length, 3);
});

test('the section on awaited reads prints its four settings, compiled too', async () => {
  const {stdout} = await bench(['reads', '--filter', '^selfie$', '--compile']);
  assert.equal(stdout.match(/^(Node|Chromium), .*\d ms .*\d%$/gm).length, 4);
});

test('in Chromium every peer runs, and the chart is drawn', async () => {
  const cwd = emptyProject();
  const models = await bench(['browser', '--filter=detection-short', '--chart=chart.svg'], cwd);
  assert.match(models.stdout, /Against old backend: .*\d.*\nAgainst LiteRT\.js: .*\d/);
  assert.match(fs.readFileSync(path.join(cwd, 'chart.svg'), 'utf8'), /facemesh-detection-short/);
  const ops = await bench(['browser-ops', '--filter=transposed 2x2']);
  assert.match(ops.stdout, /Against onnxruntime-web: .*\d/);
});

test('generated networks are raced, with the same outputs, and their heap is measured', async () => {
  const {stdout} = await bench([
    'sequences',
    'int8',
    'heap',
    '--filter=^int8 (decoder|MobileNet, T)',
  ]);
  assert.equal(stdout.match(/^int8 .*\d ms .*\dx$/gm).length, 2);
  assert.match(stdout, /^int8 decoder.* MiB .* MiB .*\dx/m);
});

test('the awkward calls, the estimate for more threads and the tiles for bytes print', async () => {
  const {stdout} = await bench([
    'awkward',
    'scaling',
    'byte-tiles',
    '--filter=^upload: b|^facemesh$|^3136',
  ]);
  assert.match(stdout, /^upload: bools .*\dx$/m);
  assert.match(stdout, /^facemesh .* \d+% .* ms .* ms$/m);
  assert.match(stdout, /XNNPACK widening bytes.*\n3136x24x144( +[\d.]+){2,}$/m);
});

test('files are raced, and their start is timed', async () => {
  const {stdout} = await bench(['files', 'files-startup', '--filter=^face detection|^voice']);
  assert.equal(stdout.match(/^(face|voice) .*\d ms .*\dx$/gm).length, 4);
});
