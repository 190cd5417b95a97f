import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import {test} from 'node:test';

import {ROOT} from '../../scripts/lib/shell.mjs';
import {OLD_NAME, PHOTO, createProject, runNode} from './support/project.mjs';

process.env.OLD_BINARIES = path.join(ROOT, 'node_modules', OLD_NAME, 'dist');

function largestDifference(ours, theirs) {
  assert.equal(ours.length, theirs.length);
  return Math.max(...ours.map((value, i) => Math.abs(value - theirs[i])));
}

for (const library of ['face-api', 'human']) {
  test(`${library}, unchanged, finds the same faces as on the old backend`, async () => {
    const aliased = createProject({name: OLD_NAME, copy: [`@vladmandic/${library}`]});
    const {result: ours, stderr} = await runNode(aliased, ['faces.cjs', library, PHOTO]);
    const {result: old} = await runNode(createProject(), ['faces.cjs', library, PHOTO]);

    assert.deepEqual([ours.backend, ours.binary], ['wasm', 'relaxed-simd']);
    assert.deepEqual([old.backend, old.binary], ['wasm', undefined]);
    assert.ok(old.faces.length >= 2, `the old backend found ${old.faces.length} faces`);
    assert.equal(ours.faces.length, old.faces.length);
    ours.faces.forEach((face, i) => {
      // Both libraries round coordinates to whole pixels before they crop a face.
      const pixels = largestDifference(face.pixels, old.faces[i].pixels);
      const scores = largestDifference(face.scores, old.faces[i].scores);
      assert.ok(pixels <= 1 && scores <= 0.02, `face ${i} is off by ${pixels} px and ${scores}`);
    });
    const warnings = stderr.match(/setWasmPaths/g) ?? [];
    assert.equal(warnings.length, library === 'human' ? 1 : 0);
  });
}

test("face-api's build for bundlers finds the package under the old name", async () => {
  const {build} = await import('esbuild');
  const project = createProject({name: OLD_NAME, copy: ['@vladmandic/face-api']});
  await build({
    absWorkingDir: project,
    entryPoints: ['@vladmandic/face-api/dist/face-api.esm-nobundle.js'],
    bundle: true,
    outfile: 'bundle.js',
  });
  assert.match(fs.readFileSync(path.join(project, 'bundle.js'), 'utf8'), /kestrel_threads_use/);
});
