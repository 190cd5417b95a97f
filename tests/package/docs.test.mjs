// Runs the code samples of the README and the docs. docs/development.md has the convention.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import {test} from 'node:test';

import {buildTargets} from '../../scripts/lib/cmake.mjs';
import {npmTool} from '../../scripts/lib/files.mjs';
import {overrideFor} from '../../scripts/lib/libraries.mjs';
import {ROOT, filesUnder} from '../../scripts/lib/shell.mjs';
import {toolchain} from '../../scripts/lib/toolchain.mjs';
import {launchBrowser, open, serve, until} from './support/browser.mjs';
import {
  PHOTO,
  createProject,
  execute,
  onnxruntimeTarball,
  tarball,
  writeFiles,
} from './support/project.mjs';

const NOT_RUN = ['sh', 'diff', 'json', 'text', 'mermaid', ''];

const project = createProject({onnxruntime: ['onnxruntime-web']});
fs.copyFileSync(PHOTO, path.join(project, 'photo.jpg'));

const read = (file) => fs.readFileSync(path.join(ROOT, file), 'utf8');
const runScript = async (file) => (await execute(process.execPath, [file], {cwd: project})).stdout;

/** Each runs a sample and returns what it printed. */
const RUNNERS = {
  js(t, code) {
    writeFiles(project, {'sample.mjs': code});
    return runScript('sample.mjs');
  },

  async html(t, code, expected) {
    assert.ok(expected.length > 0, 'A page needs a `// prints:` comment, to tell when it is done.');
    writeFiles(project, {'sample.html': code});
    const browser = await launchBrowser();
    const {origin} = await serve(t, project);
    const visited = await open(t, browser, `${origin}/sample.html`).finally(() =>
      t.after(() => browser.close()),
    );
    await until(visited, () => visited.logs.length >= expected.length);
    return visited.logs.join('\n');
  },

  async c(t, code) {
    writeFiles(project, {'sample.c': code});
    const {bin, env} = toolchain();
    const options = {cwd: project, env};
    const compile = ['-c', 'sample.c', '-pthread', '-Wall', '-Werror', `-I${ROOT}/src`];
    await execute(path.join(bin, 'emcc'), compile, options);
    const libraries = ['-lkestrel', '-lxnnpack'];
    const flags = ['-pthread', '-fwasm-exceptions', '-sASSERTIONS=0', '-sEXIT_RUNTIME'];
    const directory = buildTargets('simd', ['kestrel', 'xnnpack']);
    const link = ['sample.o', `-L${directory}`, ...libraries, ...flags, '-o', 'sample.js'];
    await execute(path.join(bin, 'em++'), link, options);
    return runScript('sample.js');
  },
};

function assertExcerpt(code, file) {
  const squeeze = (text) => text.replace(/\s+/g, '');
  const source = squeeze(read(file));
  let position = 0;
  for (const part of code.split(/^\s*(?:\/\/|#) \.\.\.$/m)) {
    position = source.indexOf(squeeze(part), position);
    assert.notEqual(position, -1, `${file} does not hold:\n${part}`);
  }
}

for (const page of ['README.md', ...filesUnder('docs', /\.md$/)]) {
  const text = read(page);
  for (const match of text.matchAll(/^ *```(\w*) *(\S*)\n(.*?)^ *```$/gms)) {
    const [, language, file, code] = match;
    if (!file && NOT_RUN.includes(language)) continue;
    test(`${page}:${text.slice(0, match.index).split('\n').length} (${language})`, async (t) => {
      if (file) return assertExcerpt(code, file);
      assert.ok(language in RUNNERS, `Name the file that this ${language} sample is taken from.`);
      const expected = [...code.matchAll(/\/\/ prints: (.*)/g)].map((comment) => comment[1]);
      const output = await RUNNERS[language](t, code, expected);
      for (const line of expected) assert.ok(output.includes(line), `No "${line}" in:\n${output}`);
    });
  }
}

test('the override in the README and on its page is the one that the suite of libraries installs', () => {
  const expected = overrideFor(path.basename(onnxruntimeTarball()));
  for (const page of ['README.md', 'docs/onnxruntime.md']) {
    assert.deepEqual(JSON.parse(/^```json\n(.*?)^```$/ms.exec(read(page))[1]), expected);
  }
  assert.ok(read('README.md').includes(`/build/${path.basename(tarball())} `));
});

test('the samples of the README and of formats.md compile as strict TypeScript', async () => {
  const files = {};
  for (const page of ['README.md', 'docs/formats.md']) {
    const samples = [...read(page).matchAll(/^```js\n(.*?)^```$/gms)];
    assert.ok(samples.length > 0, `${page} has no sample`);
    samples.forEach(([, code], i) => (files[`${path.basename(page, '.md')}-${i}.mts`] = code));
  }
  writeFiles(project, files);
  const options = '--strict --noEmit --skipLibCheck --module node16 --types node'.split(' ');
  await execute(npmTool('tsc'), [...options, ...Object.keys(files)], {cwd: project});
});
