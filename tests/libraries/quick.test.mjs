// The jobs whose models are small and need no Python.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import {test} from 'node:test';

import sharp from 'sharp';

import {PIPER_JOB, assertSameAnswer, overridden, speech, EMBEDDING} from './compare.mjs';
import {WHISPER} from '../../scripts/lib/models.mjs';

test('the override leaves no onnxruntime in the project', () => {
  const {packages} = JSON.parse(
    fs.readFileSync(path.join(overridden, 'package-lock.json'), 'utf8'),
  );
  const names = Object.entries(packages)
    .filter(([folder]) => /onnxruntime-(web|node)$/.test(folder))
    .map(([, {name}]) => name);
  assert.deepEqual([...new Set(names)], ['onnxruntime-kestrel']);
});

for (const host of ['Node', 'Chromium']) {
  for (const dtype of ['fp32', 'q8']) {
    test(`Transformers.js embeds sentences in ${dtype}, in ${host}`, (t) =>
      assertSameAnswer(t, host, {job: 'embed', ...EMBEDDING, dtype}));
  }
}

test("Transformers.js's own graphs of one node run", (t) =>
  assertSameAnswer(t, 'Node', {job: 'builtIn'}));

test('@xenova/transformers 2 embeds sentences', (t) =>
  assertSameAnswer(t, 'Node', {
    job: 'embedWithVersion2',
    ...EMBEDDING,
    dtype: 'fp32',
  }));

test('a Piper voice speaks', (t) => assertSameAnswer(t, 'Node', PIPER_JOB));

test('Transformers.js turns speech into text in q8, in Node', async (t) => {
  const job = {job: 'transcribe', model: WHISPER, dtype: 'q8', speech: await speech()};
  assert.match((await assertSameAnswer(t, 'Node', job)).text, /hangs in the wind/);
});

test('@ricky0123/vad-web finds two sentences', async (t) => {
  const {text} = await assertSameAnswer(t, 'Node', {job: 'findSpeech', speech: await speech()});
  assert.equal(text.split('\n').length, 2);
});

test('@gutenye/ocr-node reads a picture', async (t) => {
  const picture = path.join(overridden, 'page.png');
  const lines = ['Kestrels hover', 'Invoice 20419'].map(
    (line, i) =>
      `<text x="30" y="${70 + 70 * i}" font-size="40" font-family="sans-serif">${line}</text>`,
  );
  const svg = `<svg width="480" height="190"><rect width="480" height="190" fill="white"/>${lines.join('')}</svg>`;
  await sharp(Buffer.from(svg)).toFile(picture);
  assert.match((await assertSameAnswer(t, 'Node', {job: 'readPicture', picture})).text, /20419/);
});
