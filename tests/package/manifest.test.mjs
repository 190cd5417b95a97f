import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import {test} from 'node:test';

import {npmTool} from '../../scripts/lib/files.mjs';
import {NAME, OLD_NAME, createProject, execute, tarball, writeFiles} from './support/project.mjs';

test('publint finds nothing', async () => {
  await execute(npmTool('publint'), ['run', tarball(), '--strict']);
});

test('the types are right under every module resolution', async () => {
  // The other exports are scripts and binaries, which have no types.
  await execute(npmTool('attw'), [
    tarball(),
    '--no-definitely-typed',
    '--entrypoints',
    '.',
    'onnx',
    'tflite',
  ]);
});

test('the tarball holds the build, the licence and the notices, and nothing else', async () => {
  const {stdout} = await execute('tar', ['-tf', tarball()]);
  const files = stdout
    .trim()
    .split('\n')
    .map((file) => file.replace('package/', ''));
  assert.deepEqual(files.filter((file) => file !== 'README.md').sort(), [
    'LICENSE',
    'THIRD_PARTY_NOTICES.md',
    'dist/index.d.cts',
    'dist/index.d.mts',
    'dist/index.mjs',
    'dist/index.node.cjs',
    'dist/index.node.mjs',
    'dist/inline.mjs',
    'dist/kestrel-onnx.min.js',
    'dist/kestrel-relaxed-simd.mjs',
    'dist/kestrel-relaxed-simd.wasm',
    'dist/kestrel-simd.mjs',
    'dist/kestrel-simd.wasm',
    'dist/kestrel-tflite.min.js',
    'dist/kestrel-worker.js',
    'dist/onnx.d.cts',
    'dist/onnx.d.mts',
    'dist/onnx.mjs',
    'dist/onnx.node.cjs',
    'dist/onnx.node.mjs',
    'dist/tf-backend-wasm.js',
    'dist/tf-backend-wasm.min.js',
    'dist/tflite.d.cts',
    'dist/tflite.d.mts',
    'dist/tflite.mjs',
    'dist/tflite.node.cjs',
    'dist/tflite.node.mjs',
    'package.json',
  ]);
});

test('the package has no install script and no dependency but its peer', () => {
  const file = path.join(createProject(), 'node_modules', NAME, 'package.json');
  const {scripts, dependencies, peerDependencies} = JSON.parse(fs.readFileSync(file, 'utf8'));
  assert.deepEqual(
    Object.keys(scripts).filter((name) => name.endsWith('install')),
    [],
  );
  assert.equal(dependencies, undefined);
  assert.deepEqual(Object.keys(peerDependencies), ['@tensorflow/tfjs-core']);
});

test('a program written for the old package type-checks, as ESM and as CommonJS', async () => {
  const project = createProject({name: OLD_NAME});
  const program = `
    import * as tf from '@tensorflow/tfjs-core';
    import * as wasm from '${OLD_NAME}';
    wasm.setWasmPath('a.wasm', true);
    wasm.setWasmPaths('/assets/');
    wasm.setWasmPaths({'tfjs-backend-wasm.wasm': 'a.wasm'}, false);
    wasm.setThreadsCount(2);
    wasm.register(tf);
    export const facts: [number, string] = [wasm.getThreadsCount(), wasm.version_wasm];
    const backend = tf.backend();
    export const ours: wasm.BackendWasm | false = backend instanceof wasm.BackendWasm && backend;
    // @ts-expect-error: shows that the package is not typed as any.
    wasm.setThreadsCount('2');
    export const negated: tf.Tensor = wasm.compile((x: tf.Tensor) => tf.neg(x))(tf.scalar(1));
    // @ts-expect-error: a compiled function is synchronous.
    wasm.compile(async (x: tf.Tensor) => x);`;
  writeFiles(project, {'program.mts': program, 'program.cts': program});
  const options = '--strict --noEmit --skipLibCheck --module node16 --types node'.split(' ');
  await execute(npmTool('tsc'), [...options, 'program.mts', 'program.cts'], {cwd: project});
});
