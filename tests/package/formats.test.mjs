// The loaders, from the packed package.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import {test} from 'node:test';

import * as esbuild from 'esbuild';
import sharp from 'sharp';

import {npmTool} from '../../scripts/lib/files.mjs';
import {ROOT} from '../../scripts/lib/shell.mjs';
import {launchBrowser, serve, visit} from './support/browser.mjs';
import {NAME, createProject, execute, runNode, writeFiles} from './support/project.mjs';

const project = createProject();

const PROGRAM = `
  (async () => {
    const voice = await loadOnnxModel('node_modules/@ricky0123/vad-web/dist/silero_vad_v5.onnx');
    const faces = await loadTFLiteModel('node_modules/@mediapipe/face_detection/face_detection_short_range.tflite');
    const [speech] = voice.predict([tf.zeros([1, 512]), tf.zeros([2, 1, 128]), tf.scalar(16000, 'int32')]);
    const scores = faces.execute(tf.zeros([1, 128, 128, 3]), 'classificators');
    const [[chance], [best]] = [await speech.data(), await tf.max(scores).data()];
    console.log(JSON.stringify({backend: tf.getBackend(), isSilent: chance < 0.1, isEmpty: best < 0}));
  })();`;
const EXPECTED = {backend: 'wasm', isSilent: true, isEmpty: true};
const IMPORTS = `
  import * as tf from '@tensorflow/tfjs-core';
  import {loadOnnxModel} from '${NAME}/onnx';
  import {loadTFLiteModel} from '${NAME}/tflite';`;
const SCRIPTS = [
  '@tensorflow/tfjs-core/dist/tf-core',
  ...['tf-backend-wasm', 'kestrel-onnx', 'kestrel-tflite'].map((name) => `${NAME}/dist/${name}`),
];

writeFiles(project, {
  'files.mjs': IMPORTS + PROGRAM,
  'files.cjs':
    IMPORTS.replace(/import (?:\* as )?(.*) from (.*);/g, 'const $1 = require($2);') + PROGRAM,
  'bundled.html': '<script src="bundle.js"></script>',
  'tags.html': `${SCRIPTS.map((name) => `<script src="node_modules/${name}.min.js"></script>`).join('')}
    <script>const {loadOnnxModel, loadTFLiteModel} = tf.wasm; ${PROGRAM}</script>`,
});

test('the loaders start the backend under Node, imported or required', async () => {
  assert.deepEqual((await runNode(project, ['files.mjs'])).result, EXPECTED);
  assert.deepEqual((await runNode(project, ['files.cjs'], 'simd')).result, EXPECTED);
});

test('the loaders work in a bundle and from script tags', async (t) => {
  await esbuild.build({
    absWorkingDir: project,
    entryPoints: ['files.mjs'],
    bundle: true,
    outfile: 'bundle.js',
  });
  const browser = await launchBrowser();
  const {origin} = await serve(t, project);
  try {
    for (const page of ['bundled.html', 'tags.html'])
      assert.deepEqual((await visit(t, browser, `${origin}/${page}`)).result, EXPECTED);
  } finally {
    t.after(() => browser.close());
  }
});

test('the backend alone holds nothing of the loaders', () => {
  assert.doesNotMatch(
    fs.readFileSync(path.join(project, 'node_modules', NAME, 'dist/index.mjs'), 'utf8'),
    /js\/formats/,
  );
});

test('their models are typed as InferenceModel, and results may be named or cast', async () => {
  const program = `${IMPORTS}
    export const models: Promise<tf.InferenceModel>[] = [loadOnnxModel('a', {externalData: {}}), loadTFLiteModel('a', {numThreads: 2})];
    export async function use(x: tf.Tensor, names: string[]) {
      const model = await loadOnnxModel('a');
      const {type, sizeNames, scale, zeroPoint} = model.inputs[0];
      const facts: [string, string[], number?, number?] = [type, sizeNames, scale, zeroPoint];
      const ones: tf.Tensor[] = [model.predict(x), model.execute(x, 'y'), model.signatures.key.predict({x})];
      const lists: tf.Tensor[][] = [model.predict<tf.Tensor[]>(x), model.execute(x, ['y', 'z'])];
      const casts = [model.predict(x) as tf.Tensor[], model.predict(x) as tf.NamedTensorMap, model.execute(x, names) as tf.Tensor[]];
      return [facts, ones, lists, casts];
    }
    // @ts-expect-error: shows that they are not typed as any.
    loadOnnxModel(7);`;
  writeFiles(project, {'typed.mts': program, 'typed.cts': program});
  const options = '--strict --noEmit --skipLibCheck --module node16 --types node'.split(' ');
  await execute(npmTool('tsc'), [...options, 'typed.mts', 'typed.cts'], {cwd: project});
});

test('the example reads a page of text', async () => {
  const lines = ['The kestrel hovers over the field', 'Invoice 2048 is due in March'];
  const texts = lines.map(
    (line, i) =>
      `<text x="30" y="${60 + 70 * i}" font-size="28" font-family="sans-serif">${line}</text>`,
  );
  await sharp(Buffer.from(`<svg width="640" height="180">${texts.join('')}</svg>`)).toFile(
    path.join(project, 'page.png'),
  );
  fs.copyFileSync(path.join(ROOT, 'examples/ocr/read.mjs'), path.join(project, 'read.mjs'));
  const {stdout} = await execute(process.execPath, ['read.mjs', 'page.png'], {cwd: project});
  // The model, which is for Chinese too, is unsure of spaces.
  assert.equal(stdout.replaceAll(' ', ''), `${lines.join('\n').replaceAll(' ', '')}\n`);
});
