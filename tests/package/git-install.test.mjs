import {test} from 'node:test';
import {pathToFileURL} from 'node:url';

import {ROOT} from '../../scripts/lib/shell.mjs';
import {CORE, npmInstall} from './support/install.mjs';
import {assertConvolved, emptyProject, runNode} from './support/project.mjs';

test('the last commit installs from a git URL, and convolves on two threads', async () => {
  const project = emptyProject();
  await npmInstall(project, [CORE, `git+${pathToFileURL(ROOT)}`]);
  assertConvolved((await runNode(project, ['app.mjs'])).result);
});
