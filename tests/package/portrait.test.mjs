import assert from 'node:assert/strict';
import {spawnSync} from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import {test} from 'node:test';

import sharp from 'sharp';

import {STEPS} from '../../examples/portrait/pipeline.mjs';
import {nodeFor} from '../../scripts/lib/nodes.mjs';
import {ROOT} from '../../scripts/lib/shell.mjs';
import {OTHER, SAMPLE, assertPortrait} from './support/portrait.mjs';
import {emptyProject, execute, writeFiles} from './support/project.mjs';

const MAIN = path.join(ROOT, 'examples/portrait/main.mjs');

test('npm start draws the sample where it was typed, and reports what ran', async () => {
  const cwd = emptyProject();
  const {stdout} = await execute('npm', ['start', '--prefix', ROOT], {cwd});
  const picture = path.join(cwd, 'portrait.png');
  assert.ok(stdout.includes(`Picture  ${picture}\nFaces    3\nBinary   relaxed-simd\n`), stdout);
  assert.match(stdout, /^Threads +[1-9]/m);
  for (const step of [...STEPS, 'Total']) {
    const row = stdout.split('\n').find((line) => line.startsWith(step));
    assert.match(row, / [\d.]+ ms +[\d.]+ ms +[\d.]+x$/);
  }
  assert.match(stdout, /slowest of kestrel's \d+ steps[^]*kernel/);
  const {format, width, height} = await sharp(picture).metadata();
  assert.deepEqual([format, width, height], ['png', 1920, 1350]);
  await assertPortrait(picture, SAMPLE);
});

test('a photo that is stored on its side is drawn upright, on the plain binary', async () => {
  const cwd = emptyProject();
  await sharp(OTHER.file).rotate(-90).withMetadata({orientation: 6}).toFile(`${cwd}/side.jpg`);
  const {node, env} = nodeFor('simd');
  const {stdout} = await execute(node, [MAIN, 'side.jpg', 'out.jpg'], {cwd, env});
  assert.match(stdout, /^Faces +4\nBinary +simd$/m);
  assert.equal((await sharp(path.join(cwd, 'out.jpg')).metadata()).format, 'jpeg');
  await assertPortrait(path.join(cwd, 'out.jpg'), OTHER);
});

test('a photo without people is left as it is, and says so', async () => {
  const cwd = emptyProject();
  const wall = sharp(SAMPLE.file).extract({left: 0, top: 0, width: 400, height: 300});
  await wall.toFile(`${cwd}/wall.png`);
  const {stdout} = await execute(process.execPath, [MAIN, 'wall.png', 'out.png'], {cwd});
  assert.match(stdout, /^Faces +0 \(No people found\)$/m);
  const pixelsOf = (name) => sharp(path.join(cwd, name)).removeAlpha().raw().toBuffer();
  assert.ok((await pixelsOf('out.png')).equals(await pixelsOf('wall.png')));
});

test('--help prints the usage', async () => {
  assert.match((await execute(process.execPath, [MAIN, '--help'])).stdout, /^Usage: npm start/);
});

for (const [args, message] of [
  [['absent.jpg'], /^Cannot read the photo absent\.jpg: no such file/],
  [['.'], /^Cannot read the photo \.: .*directory/],
  [['text.jpg'], /^Cannot read the photo text\.jpg: .*unsupported image format/],
  [['empty.jpg'], /^Cannot read the photo empty\.jpg: .*empty/],
  [['cut.jpg'], /^Cannot read the photo cut\.jpg: .*premature end/i],
  [[SAMPLE.file, 'out.bmp'], /^Cannot write out\.bmp: end its name in/],
  [['portrait.png'], /would overwrite the photo/],
  [[SAMPLE.file, 'absent/out.png'], /^Cannot write the picture absent\/out\.png: no such file/],
]) {
  test(`${args.at(-1)} is refused in one line`, () => {
    const cwd = emptyProject();
    const cut = fs.readFileSync(SAMPLE.file).subarray(0, 50_000);
    writeFiles(cwd, {'text.jpg': 'no picture', 'empty.jpg': '', 'cut.jpg': cut});
    const {status, stderr} = spawnSync(process.execPath, [MAIN, ...args], {cwd, encoding: 'utf8'});
    assert.match(stderr, message);
    assert.match(stderr, /^.*\n$/);
    assert.equal(status, 1);
  });
}
