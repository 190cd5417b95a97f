// The jobs whose models are large, or are made by Optimum.
import assert from 'node:assert/strict';
import {test} from 'node:test';

import {SAID, assertSameAnswer, heard, speech, EMBEDDING} from './compare.mjs';
import {KOKORO, RESNET, SMOLLM, WHISPER, ensureModel} from '../../scripts/lib/models.mjs';

const PROMPTS = [
  'What is the capital of France?',
  'Write a line about a falcon.',
  'Why is the sky blue?',
  'List three kinds of fruit.',
  'What is 12 times 12?',
  'Write a Python function that reverses a string.',
  'Translate "good morning" into Spanish.',
  'How do I boil an egg?',
  'Who wrote Hamlet?',
  'Finish this story: the last train had left, and',
];

for (const host of ['Node', 'Chromium']) {
  for (const dtype of ['fp16', 'int8', 'uint8', 'q4', 'q4f16', 'bnb4']) {
    test(`Transformers.js embeds sentences in ${dtype}, in ${host}`, (t) =>
      assertSameAnswer(t, host, {job: 'embed', ...EMBEDDING, dtype}));
  }

  for (const dtype of host === 'Node' ? ['fp32'] : ['fp32', 'q8']) {
    test(`Transformers.js turns speech into text in ${dtype}, in ${host}`, async (t) => {
      const job = {job: 'transcribe', model: WHISPER, dtype, speech: await speech()};
      assert.match((await assertSameAnswer(t, host, job)).text, /hangs in the wind/);
    });
  }

  for (const dtype of host === 'Node' ? ['fp32', 'q4'] : ['q4']) {
    test(`Transformers.js chats in ${dtype}, in ${host}`, async (t) => {
      const job = {job: 'chat', model: SMOLLM, dtype, prompts: PROMPTS};
      assert.match((await assertSameAnswer(t, host, job)).text, /Paris/);
    });
  }

  test(`Transformers.js labels a photo, in ${host}`, (t) =>
    assertSameAnswer(t, host, {job: 'classify', model: RESNET, dtype: 'fp32'}));
}

test('@xenova/transformers 2 embeds sentences in q8', (t) =>
  assertSameAnswer(t, 'Node', {
    job: 'embedWithVersion2',
    ...EMBEDDING,
    dtype: 'q8',
  }));

// Kokoro takes the phase of its STFT's rounding errors, so its samples follow from the last bits of
// that op. In q8 its length varies too. So this is the loudness of 40 equal parts.
function loudness(samples) {
  const length = samples.length / 40;
  return Array.from({length: 40}, (_, i) =>
    Math.hypot(...samples.slice(length * i, length * (i + 1))),
  );
}

for (const dtype of ['fp32', 'q8']) {
  test(`kokoro-js speaks in ${dtype}`, async (t) => {
    const job = {
      job: 'speakWithKokoro',
      model: KOKORO,
      dtype,
      text: SAID,
      variants: ['wideStft', 'web'],
    };
    const audio = await assertSameAnswer(t, 'Node', job, loudness);
    await ensureModel(WHISPER);
    assert.equal((await heard(audio, WHISPER)).trim(), SAID);
  });
}
