import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import {test} from 'node:test';

import {configureProject} from '../../scripts/lib/cmake.mjs';
import {OnnxGraph} from '../../scripts/lib/onnx-file.mjs';
import {ROOT} from '../../scripts/lib/shell.mjs';
import {execute, writeFiles} from './support/project.mjs';

test('the C example configures as a project of its own', () => {
  const directory = path.join(ROOT, 'build', 'example');
  configureProject(path.join(ROOT, 'examples', 'c'), directory, {});
  assert.match(fs.readFileSync(path.join(directory, 'build.ninja'), 'utf8'), /libkestrel\.a/);
});

/** Runs a command of docs/c-abi.md as a user types it, in a folder of the clone. */
async function documented(command, cwd = ROOT) {
  const page = fs.readFileSync(path.join(ROOT, 'docs/c-abi.md'), 'utf8');
  assert.ok(page.includes(`\n${command}\n`), `docs/c-abi.md lacks '${command}'`);
  const env = {...process.env, npm_config_loglevel: 'silent'};
  return (await execute('sh', ['-c', command], {cwd, env, timeout: 1_800_000})).stdout;
}

/** Runs the example on a `model.onnx` among those files. */
function runModel(t, files) {
  const folder = fs.mkdtempSync(path.join(ROOT, 'build', 'model-'));
  t.after(() => fs.rmSync(folder, {recursive: true}));
  writeFiles(folder, files);
  return documented('npm run example:c -- model.onnx', folder);
}

test('the C example finds the edge', async () => {
  const stdout = await documented('npm run example:c -- edges');
  assert.match(stdout, /^edges: 0 4 4 0\nrefused: .*stride.*\n$/);
});

test('the C example runs an ONNX file with external data and an int64 output', async (t) => {
  const g = new OnnxGraph();
  const product = g.op('MatMul', [g.input(['batch', 2]), g.constant([1, 2, 3, 4, 8, 1], [2, 3])]);
  const [weights] = g.proto.initializer;
  const data = weights.rawData;
  const externalData = [{key: 'location', value: 'weights.bin'}];
  Object.assign(weights, {rawData: undefined, dataLocation: 1, externalData});
  g.output(product, 'scores').output(g.op('ArgMax', [product], {axis: 1}), 'best');
  const stdout = await runModel(t, {'model.onnx': g.encode(), 'weights.bin': data});
  assert.equal(stdout, 'scores [1,3]: 5 10 4\nbest [1,1]: 1\n');
});

test('the C example says why a file is no model', async (t) => {
  await assert.rejects(runModel(t, {'model.onnx': '<!doctype html>'}), /it is an HTML page/);
});

test('without a path, the C example runs a TFLite file', async () => {
  const {stdout} = await execute('npm', ['run', '--silent', 'example:c'], {cwd: ROOT});
  assert.match(stdout, /^regressors \[1,896,16\]: -?\d.*\nclassificators \[1,896,1\]: -\d.*\n$/);
});
