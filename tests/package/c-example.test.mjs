import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import {test} from 'node:test';

import {buildTargets, configureProject} from '../../scripts/lib/cmake.mjs';
import {ROOT} from '../../scripts/lib/shell.mjs';
import {execute} from './support/project.mjs';

test('the C example configures as a project of its own', () => {
  const directory = path.join(ROOT, 'build', 'example');
  configureProject(path.join(ROOT, 'examples', 'c'), directory, {});
  assert.match(fs.readFileSync(path.join(directory, 'build.ninja'), 'utf8'), /libkestrel\.a/);
});

test('the C example builds against the CMake target, and finds the edge', async () => {
  const program = path.join(buildTargets('simd', ['edges']), 'examples', 'c', 'edges.js');
  const {stdout} = await execute(process.execPath, [program]);
  assert.match(stdout, /^edges: 0 4 4 0\nrefused: .*stride.*\n$/);
});
