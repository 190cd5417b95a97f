import assert from 'node:assert/strict';
import {test} from 'node:test';

import {CORE, npmInstall} from './support/install.mjs';
import {
  OLD_NAME,
  assertConvolved,
  emptyProject,
  runNode,
  tarball,
  writeFiles,
} from './support/project.mjs';

test('the tarball installs with no script run, and convolves on two threads', async () => {
  const project = emptyProject();
  await npmInstall(project, ['--ignore-scripts', CORE, tarball()]);
  assertConvolved((await runNode(project, ['app.mjs'])).result);
});

test('under the old name it satisfies a library that has the old package as a peer', async () => {
  const project = emptyProject();
  const manifest = {name: 'library', version: '1.0.0', peerDependencies: {[OLD_NAME]: '^4.10.0'}};
  writeFiles(project, {
    'library/package.json': JSON.stringify(manifest),
    'library/index.js': `module.exports = require('${OLD_NAME}');`,
  });
  const flags = ['--ignore-scripts', '--install-links', '--strict-peer-deps'];
  await npmInstall(project, [...flags, CORE, `${OLD_NAME}@file:${tarball()}`, './library']);
  const code = "console.log(JSON.stringify(Object.keys(require('library'))))";
  assert.ok((await runNode(project, ['-e', code])).result.includes('getBinaryName'));
});
