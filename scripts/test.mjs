// Builds what is missing and runs the tests. See docs/development.md.
//
//   node scripts/test.mjs [cpp|js|package|hosts|vectors|libraries|libraries-quick|sanitize|git|FILE ...] [--binary B] [--filter F]
import {parseArgs} from 'node:util';

import {parseBinaries, runProgram} from './lib/cmake.mjs';
import {nodeFor} from './lib/nodes.mjs';
import {buildPackage} from './lib/package.mjs';
import {ScriptError, filesUnder, main, run} from './lib/shell.mjs';

const TEST_FILE = /\.test\.mjs$/;

/** Builds everything again in a fresh clone, which takes minutes, so it runs only when named. */
const GIT_INSTALL = 'tests/package/git-install.test.mjs';

/** @param {string} file */
const isPackageTest = (file) =>
  !/^tests\/(js|hosts|vectors|libraries)\//.test(file) && file !== GIT_INSTALL;

await main(async () => {
  const {values: options, positionals} = parseArgs({
    allowPositionals: true,
    options: {binary: {type: 'string'}, filter: {type: 'string'}},
  });
  const binaries = parseBinaries(options.binary);
  const gtestArgs = ['--gtest_brief=1', `--gtest_filter=${options.filter ?? '*'}`];

  /**
   * @param {import('./lib/cmake.mjs').Binary} binary
   * @param {string[]} files
   */
  const runNodeTests = (binary, files) => {
    const {node, env} = nodeFor(binary);
    const filter = options.filter ? [`--test-name-pattern=${options.filter}`] : [];
    run(node, ['--test', '--test-reporter=spec', ...filter, ...files], {env});
  };
  /** @param {string[]} files */
  const runOnEachBinary = async (files) => {
    await buildPackage(binaries);
    for (const binary of binaries) {
      console.log(`\nJavaScript tests on ${binary}`);
      runNodeTests(binary, files);
    }
  };
  /** @param {string[]} files These choose their own Nodes and browsers. */
  const runPackageTests = async (files) => {
    await buildPackage();
    console.log('\nTests of the packed package');
    runNodeTests('relaxed-simd', files);
  };

  for (const suite of positionals.length > 0 ? positionals : ['cpp', 'js', 'package']) {
    if (suite === 'cpp') {
      for (const binary of binaries) {
        console.log(`\nC++ tests on ${binary}`);
        runProgram(binary, 'kestrel_tests', gtestArgs);
      }
    } else if (suite === 'sanitize') {
      runProgram('sanitize', 'kestrel_tests', gtestArgs);
    } else if (suite === 'js' || suite === 'vectors') {
      await runOnEachBinary(filesUnder(`tests/${suite}`, TEST_FILE));
    } else if (suite === 'package') {
      await runPackageTests(filesUnder('tests', TEST_FILE).filter(isPackageTest));
    } else if (suite === 'hosts') {
      await runPackageTests(filesUnder('tests/hosts', TEST_FILE));
    } else if (suite === 'libraries' || suite === 'libraries-quick') {
      // One at a time, since they fill the same cache.
      for (const part of suite === 'libraries' ? ['quick', 'full', 'programs'] : ['quick']) {
        await runPackageTests([`tests/libraries/${part}.test.mjs`]);
      }
    } else if (suite === 'git') {
      await runPackageTests([GIT_INSTALL]);
    } else if (TEST_FILE.test(suite)) {
      await (suite.includes('tests/js/') ? runOnEachBinary : runPackageTests)([suite]);
    } else {
      throw new ScriptError(
        `'${suite}' is none of cpp, js, package, hosts, vectors, libraries, libraries-quick, sanitize, git or a test file.`,
      );
    }
  }
});
