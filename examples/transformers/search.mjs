// Searches the text and Markdown files of a folder by meaning. Nothing here names the engine: the
// override in package.json chooses it.
//
//   npm run example:search -- FOLDER QUESTION
import fs from 'node:fs';
import path from 'node:path';

import {dot, env, pipeline} from '@huggingface/transformers';

import {showProgress} from './progress.mjs';

const [folder, ...words] = process.argv.slice(2);
if (words.length === 0 || !fs.statSync(folder, {throwIfNoEntry: false})?.isDirectory()) {
  console.error('Give a folder and a question, as in: docs "how do I use more cores?"');
  process.exit(1);
}

const paragraphs = fs
  .readdirSync(folder, {recursive: true})
  .filter((name) => /\.(md|txt)$/.test(name) && !name.includes('node_modules'))
  .map((name) => path.join(folder, name))
  .filter((file) => fs.statSync(file).isFile())
  .flatMap((file) => {
    const whole = fs.readFileSync(file, 'utf8');
    return [...whole.matchAll(/\S.*(\r?\n.*\S.*)*/g)].map((match) => ({
      place: `${file}:${whole.slice(0, match.index).split('\n').length}`,
      text: match[0].replace(/\s+/g, ' ').slice(0, 600),
    }));
  });
if (paragraphs.length === 0) {
  console.error(`${folder} has no .md or .txt file with text in it.`);
  process.exit(1);
}

env.cacheDir = process.env.MODELS ?? env.cacheDir;
const extract = await pipeline('feature-extraction', 'Xenova/all-MiniLM-L6-v2', {
  dtype: 'q8',
  progress_callback: showProgress,
});
const embed = async (text) => (await extract(text, {pooling: 'mean', normalize: true})).data;

const start = performance.now();
const question = await embed(words.join(' '));
for (const paragraph of paragraphs) paragraph.score = dot(question, await embed(paragraph.text));

for (const {place, text, score} of paragraphs.sort((a, b) => b.score - a.score).slice(0, 3)) {
  console.log(`${score.toFixed(2)}  ${place}\n      ${text.slice(0, 200)}\n`);
}
console.log(
  `${paragraphs.length} paragraphs in ${((performance.now() - start) / 1000).toFixed(1)} s`,
);
