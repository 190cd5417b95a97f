// Runs a job through the override and on onnxruntime, and compares the answers.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';

import * as esbuild from 'esbuild';

import {difference} from '../../scripts/lib/difference.mjs';
import {originalProject, overriddenProject} from '../../scripts/lib/libraries.mjs';
import {fileReply} from '../../scripts/lib/server.mjs';
import {launchBrowser, open, serve} from '../package/support/browser.mjs';
import {PHOTO, emptyProject, execute, writeFiles} from '../package/support/project.mjs';
import {MINILM, MODELS, PIPER, VOICE, ensureModel} from '../../scripts/lib/models.mjs';

/** Of the largest value: what float32 sums in another order may differ by. */
const LEAST_SPREAD = 1e-4;
/** One step of a float16, which onnxruntime rounds to between some ops, and we do not. */
const LEAST_SPREAD_OF_HALVES = 2 ** -10;
/** One pair of runs is only a sample of the spread. */
const MARGIN = 3;

export const SAID = 'The small falcon hangs in the wind above the field.';

const WORDS = `${SAID} Interest rates rose by a quarter of a point on Tuesday.`.split(' ');

/** A batch, and texts of many lengths: in q8 one rounding can move a whole text, or none may. */
export const EMBEDDING = {
  model: MINILM,
  texts: [[SAID, 'Rates rose.'], ...WORDS.map((_, i) => WORDS.slice(i).join(' '))],
};

export const [original, overridden] = [originalProject(), overriddenProject(emptyProject())];
for (const project of [original, overridden]) {
  fs.cpSync(new URL('jobs', import.meta.url), path.join(project, 'jobs'), {recursive: true});
}

async function inNode(project, options) {
  const file = path.join(emptyProject(), 'job.json');
  fs.writeFileSync(file, JSON.stringify({models: MODELS, photo: PHOTO, ...options}));
  await execute(process.execPath, ['jobs/main.mjs', file], {cwd: project, timeout: 600_000});
  return JSON.parse(fs.readFileSync(`${file}.result`, 'utf8'));
}

async function onPage(t, project, options) {
  const browser = await launchBrowser();
  t.after(() => browser.close());
  const [entry, outdir] = ['jobs/page.mjs', 'page'].map((name) => path.join(project, name));
  await esbuild.build({entryPoints: [entry], outdir, bundle: true, format: 'esm', splitting: true});
  writeFiles(outdir, {'index.html': '<script type="module" src="page.js"></script>'});
  const intercept = (pathname) => {
    const file = pathname === '/photo.jpg' ? PHOTO : pathname.replace(/^\/models/, MODELS);
    return file === pathname ? undefined : {status: 200, ...fileReply(file)};
  };
  const {origin} = await serve(t, project, {intercept});
  const requests = [];
  const {page} = await open({after() {}}, browser, `${origin}/page/index.html`, (opened) =>
    opened.route(
      (url) => url.protocol.startsWith('http') && url.origin !== origin,
      (route) => (requests.push(route.request().url()), route.abort()),
    ),
  );
  const job = {models: '/models/', photo: '/photo.jpg', ...options};
  const result = await page.evaluate((given) => globalThis.runJob(given), job);
  assert.deepEqual(requests, [], 'The page asked another host for something.');
  return result;
}

/** 16,000 samples a second. */
export function resampled({values, rate}) {
  return Array.from({length: Math.floor(((values.length - 1) * 16000) / rate)}, (_, i) => {
    const at = (i * rate) / 16000;
    return values[Math.floor(at)] * (1 - (at % 1)) + values[Math.floor(at) + 1] * (at % 1);
  });
}

export const PIPER_JOB = {job: 'speakWithPiper', model: PIPER, voice: VOICE, text: SAID};

let spoken;

/** `SAID`, by a voice that runs on onnxruntime. */
export const speech = () =>
  (spoken ??= ensureModel(PIPER).then(async () => resampled(await inNode(original, PIPER_JOB))));

/** Returns our answer. `host` is 'Node' or 'Chromium', and `measure` turns values into those to compare. */
export async function assertSameAnswer(t, host, options, measure = (values) => values) {
  if (options.model) await ensureModel(options.model, options.dtype);
  const run = (project) =>
    host === 'Node' ? inNode(project, options) : onPage(t, project, options);
  const [ours, theirs] = await Promise.all([run(overridden), run(original)]);
  assert.ok(theirs.text || theirs.values.length > 0);
  assert.equal(ours.text, theirs.text);
  if (theirs.values) {
    const distanceOf = ({values}) => difference([measure(values)], [measure(theirs.values)]);
    const distance = distanceOf(ours);
    const least = options.dtype?.endsWith('16') ? LEAST_SPREAD_OF_HALVES : LEAST_SPREAD;
    let spread = 0;
    for (const variant of options.variants ?? ['web', 'unoptimized']) {
      if (distance <= Math.max(least, MARGIN * spread)) break;
      spread = Math.max(spread, distanceOf(await inNode(original, {...options, variant})));
    }
    const figures = `${distance.toPrecision(2)} from onnxruntime`;
    t.diagnostic(spread ? `${figures}, whose own spread is ${spread.toPrecision(2)}` : figures);
    assert.ok(spread < Infinity && distance <= Math.max(least, MARGIN * spread), figures);
  }
  return ours;
}

/** What Whisper hears, on onnxruntime. */
export const heard = async (audio, model) =>
  (await inNode(original, {job: 'transcribe', model, dtype: 'fp32', speech: resampled(audio)}))
    .text;
