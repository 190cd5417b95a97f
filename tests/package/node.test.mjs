import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import {describe, test} from 'node:test';

import {build} from 'esbuild';

import {BINARIES} from '../../scripts/lib/cmake.mjs';
import {ROOT} from '../../scripts/lib/shell.mjs';
import {assertConvolved, createProject, emptyProject, runNode} from './support/project.mjs';

const project = createProject();
const evaluate = (code, binary) => runNode(project, ['--input-type=module', '-e', code], binary);

for (const binary of BINARIES) {
  describe(`under the Node that picks ${binary}`, () => {
    for (const app of ['app.mjs', 'app.cjs']) {
      test(`${app} convolves on two threads, warns of nothing and exits`, async () => {
        const {result, stderr} = await runNode(project, [app], binary);
        assertConvolved(result, {binary});
        assert.doesNotMatch(stderr, /kestrel|Warning/);
      });

      test(`${app} does so inside a worker thread`, async () => {
        const code = `new (require('node:worker_threads').Worker)('./${app}')`;
        assertConvolved((await runNode(project, ['-e', code], binary)).result, {binary});
      });
    }

    test("a worker that has slept works on, in the engine's unoptimised code too", async () => {
      const code = `
        import {setTimeout} from 'node:timers/promises';
        import * as tf from '@tensorflow/tfjs-core';
        import * as wasm from 'tfjs-backend-kestrel';
        import {convolve, report} from './convolve.mjs';
        const runs = [];
        while (runs.length < 5) runs.push(await setTimeout(50).then(() => convolve(tf, wasm)));
        report(runs);`;
      const args = ['--liftoff-only', '--input-type=module', '-e', code];
      for (const run of (await runNode(project, args, binary)).result)
        assertConvolved(run, {binary});
    });

    test('no process-wide handler or global is installed', async () => {
      const {result} = await evaluate(
        `import * as tf from '@tensorflow/tfjs-core';
         import {convolve, report} from './convolve.mjs';
         const state = () => [
           ...process.eventNames().map((name) => String(name) + process.listenerCount(name)),
           ...Object.keys(globalThis),
         ];
         void process.stdout, process.stderr;
         const before = state();
         const run = await convolve(tf, await import('tfjs-backend-kestrel'));
         report({run, added: state().filter((entry) => !before.includes(entry))});`,
        binary,
      );
      assertConvolved(result.run, {binary});
      assert.deepEqual(result.added, []);
    });
  });
}

test('importing and requiring give one backend', async () => {
  const {result, stderr} = await evaluate(
    `import {createRequire} from 'node:module';
     import * as tf from '@tensorflow/tfjs-core';
     import * as imported from 'tfjs-backend-kestrel';
     const required = createRequire(import.meta.url)('tfjs-backend-kestrel');
     imported.setThreadsCount(3);
     await tf.setBackend('wasm');
     console.log(JSON.stringify([
       required.getThreadsCount(),
       tf.backend() instanceof required.BackendWasm,
       imported.BackendWasm === required.BackendWasm,
       imported.default === required,
     ]));`,
  );
  assert.deepEqual(result, [3, true, true, true]);
  assert.doesNotMatch(stderr, /already registered|kestrel/);
});

test('a program that was bundled for Node runs away from node_modules', async () => {
  const elsewhere = emptyProject();
  const outfile = path.join(elsewhere, 'bundle.cjs');
  await build({
    absWorkingDir: project,
    entryPoints: ['app.mjs'],
    bundle: true,
    platform: 'node',
    outfile,
  });
  assert.ok(!fs.existsSync(path.join(elsewhere, 'node_modules')));
  assertConvolved((await runNode(elsewhere, [outfile])).result);
});

test('the oldest tfjs-core that is a peer convolves', async () => {
  const old = createProject();
  const CORE = 'node_modules/@tensorflow/tfjs-core';
  fs.rmSync(path.join(old, CORE));
  fs.symlinkSync(path.join(ROOT, 'node_modules/@spotify/basic-pitch', CORE), path.join(old, CORE));
  assert.equal(JSON.parse(fs.readFileSync(path.join(old, CORE, 'package.json'))).version, '3.21.0');
  assertConvolved((await runNode(old, ['app.cjs'])).result);
});

describe('beside the old package', () => {
  const OURS = "const wasm = require('tfjs-backend-kestrel');";
  const OLD = "require('@tensorflow/tfjs-backend-wasm');";
  const START = "await tf.setBackend('wasm');";
  const load = (steps, after) =>
    evaluate(
      `import {createRequire} from 'node:module';
       import {convolve, report} from './convolve.mjs';
       const require = createRequire(import.meta.url);
       const tf = require('@tensorflow/tfjs-core');
       ${steps.join('\n')}
       // Every kernel of the old package calls into its own backend's table or module.
       const isOld = ({kernelFunc}) => String(kernelFunc).includes('dataIdMap');
       const oldKernels = tf.getKernelsForBackend('wasm').filter(isOld).length;
       report({oldKernels, ...${after}});`,
    );

  for (const [order, steps] of Object.entries({
    'before ours': [OLD, OURS],
    'after ours': [OURS, OLD],
    'after ours has started': [OURS, 'wasm.setThreadsCount(2);', START, OLD],
  })) {
    test(`ours takes its place when it is loaded ${order}`, async () => {
      const {result, stderr} = await load(steps, '{run: await convolve(tf, wasm)}');
      assertConvolved(result.run);
      assert.equal(result.oldKernels, 0);
      assert.equal(stderr.match(/takes its place/g).length, 1);
    });
  }

  test('ours stays out, and says so, if the old one already holds tensors', async () => {
    const {result, stderr} = await load(
      [OLD, START, 'const x = tf.tensor([1, 2]);', OURS],
      '{sum: tf.add(x, x).arraySync(), isOurs: tf.backend() instanceof wasm.BackendWasm}',
    );
    assert.deepEqual([result.sum, result.isOurs], [[2, 4], false]);
    assert.ok(result.oldKernels > 100);
    assert.match(stderr, /already started .* register\(tf\)/);
  });
});
