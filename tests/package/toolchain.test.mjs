// How the scripts choose a toolchain. Every program here is a stand-in, emsdk included.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import {test} from 'node:test';

import {ROOT, which} from '../../scripts/lib/shell.mjs';
import {emptyProject, execute} from './support/project.mjs';

/** A git whose checkout holds an emsdk. Both log their arguments. */
const GIT = `
  echo "git $*" >> "$LOG"
  [ "$1" = checkout ] || exit 0
  printf '#!/bin/sh\\necho "emsdk $*" >> "$LOG"\\n[ -z "$OFFLINE" ]\\n' > emsdk
  chmod +x emsdk
  echo "export EMSDK_NODE=$PWD/node PATH=$PWD/cmake:\\$PATH" > emsdk_env.sh`;

/** A machine with an empty cache, and no programs but these shell scripts. */
function machine(programs) {
  const root = emptyProject();
  const [bin, cache, log] = ['bin', 'cache', 'log'].map((name) => path.join(root, name));
  fs.mkdirSync(bin);
  fs.writeFileSync(log, '');
  for (const name of ['bash', 'chmod']) fs.symlinkSync(which(name), path.join(bin, name));
  for (const [name, body] of Object.entries({git: GIT, ...programs})) {
    fs.writeFileSync(path.join(bin, name), `#!/bin/sh\n${body}\n`, {mode: 0o755});
  }
  const code = `import('./scripts/lib/toolchain.mjs')
    .then(({toolchain}) => console.log(JSON.stringify(toolchain())))`;
  return {
    bin,
    emsdk: path.join(cache, 'emsdk-4.0.9'),
    calls: () => fs.readFileSync(log, 'utf8').split('\n').filter(Boolean),
    async toolchain(more) {
      const env = {PATH: bin, KESTREL_CACHE: cache, LOG: log, ...more};
      return JSON.parse((await execute(process.execPath, ['-e', code], {cwd: ROOT, env})).stdout);
    },
  };
}

const installed = (emcc, cmake) => ({
  emcc: `echo ${emcc}`,
  cmake: `echo cmake version ${cmake}`,
  ninja: '',
});

test('the known Emscripten on PATH is used as it is', async () => {
  const {bin, calls, toolchain} = machine(installed('4.0.9', '3.25.1'));
  assert.equal((await toolchain()).bin, bin);
  assert.deepEqual(calls(), []);
});

for (const [what, programs] of Object.entries({
  'no toolchain': {},
  'a newer Emscripten': installed('5.0.3', '3.25.1'),
  'an old CMake': installed('4.0.9', '3.9.6'),
})) {
  test(`with ${what} and no conda, the pinned emsdk is installed, once`, async () => {
    const {emsdk, calls, toolchain} = machine(programs);
    const {bin, node, env} = await toolchain({EM_CONFIG: 'of another emsdk'});
    assert.deepEqual([bin, node], [`${emsdk}/upstream/emscripten`, `${emsdk}/node`]);
    assert.ok(env.PATH.startsWith(`${emsdk}/cmake:`) && !('EM_CONFIG' in env));
    const first = calls();
    assert.match(first[1], /^git fetch .*emsdk\.git [0-9a-f]{40}$/);
    assert.match(first[3], /^emsdk install 4\.0\.9 cmake-\S+ ninja-\S+$/);
    assert.equal(first[4], first[3].replace('install', 'activate'));
    await toolchain();
    assert.deepEqual(calls(), first);
  });
}

test('an installation that failed is made anew', async () => {
  const {calls, toolchain} = machine({});
  await assert.rejects(toolchain({OFFLINE: '1'}), /emsdk failed/);
  await toolchain();
  assert.equal(calls().filter((call) => call.startsWith('emsdk install')).length, 2);
});
