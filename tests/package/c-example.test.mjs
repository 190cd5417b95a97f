import assert from 'node:assert/strict';
import path from 'node:path';
import {test} from 'node:test';

import {configureProject, ninja} from '../../scripts/lib/cmake.mjs';
import {ROOT} from '../../scripts/lib/shell.mjs';
import {execute} from './support/project.mjs';

test('the C example builds against the CMake target, and finds the edge', async () => {
  const directory = path.join(ROOT, 'build', 'example');
  configureProject(path.join(ROOT, 'examples', 'c'), directory, {});
  ninja(directory, ['edges']);
  const {stdout} = await execute(process.execPath, [path.join(directory, 'edges.js')]);
  assert.match(stdout, /^edges: 0 4 4 0\nrefused: .*stride.*\n$/);
});
