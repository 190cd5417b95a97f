// Whom the portrait takes for a person.
import assert from 'node:assert/strict';
import path from 'node:path';
import {test} from 'node:test';

import * as tf from '@tensorflow/tfjs-core';
import sharp from 'sharp';
import {compile} from 'tfjs-backend-kestrel';

import {loadModels} from '../../examples/portrait/models.mjs';
import {decodePhoto, stretch} from '../../examples/portrait/picture.mjs';
import {portraitJob} from '../../examples/portrait/pipeline.mjs';
import {SAMPLE} from './support/portrait.mjs';

assert.ok(await tf.setBackend('wasm'));
const job = portraitJob(tf, await loadModels(), compile);

const portraitOf = async (image) => job(await stretch(await decodePhoto(await image.toBuffer())));
const photo = (name) => sharp(path.join(path.dirname(SAMPLE.file), name));
const isUndimmed = ({shade}) => shade.data.every((byte) => byte === 0);

const svg = (width, height, shapes) =>
  Buffer.from(`<svg width="${width}" height="${height}">${shapes}</svg>`);

/** An orange with three spots. */
const orange = (radius) =>
  sharp(
    svg(
      512,
      512,
      `<radialGradient id="peel" cx=".4" cy=".35">
        <stop stop-color="#fc6"/><stop offset="1" stop-color="#c50"/>
      </radialGradient>
      <rect width="512" height="512" fill="#9b8"/>
      <g transform="translate(256 290) scale(${radius / 210})">
        <circle r="210" fill="url(#peel)"/>
        <circle cx="-75" cy="-50" r="24"/><circle cx="75" cy="-50" r="24"/>
        <ellipse cy="90" rx="60" ry="16" fill="#611"/>
      </g>`,
    ),
  );

/** Five people, who look further away the wider the margin is. */
const group = (margin) =>
  photo('sample5.jpg')
    .resize(800)
    .extend({left: margin, right: margin, top: margin, background: '#888'});

for (const [name, image] of [
  ['a fruit that the mask takes for a person', orange(160)],
  ['a fruit in which the face model also sees a face', orange(120)],
  ['an empty backdrop', photo('sample4.jpg').extract({left: 0, top: 0, width: 300, height: 200})],
]) {
  test(`${name} is left as it is`, async () => {
    const portrait = await portraitOf(image);
    assert.deepEqual([portrait.hasPeople, portrait.faces, isUndimmed(portrait)], [false, [], true]);
  });
}

test('a group further away keeps all its faces, lit', async () => {
  const portrait = await portraitOf(group(240));
  const {data, width, height} = portrait.shade;
  assert.deepEqual([portrait.faces.length, isUndimmed(portrait)], [5, false]);
  for (const {left, top, right, bottom} of portrait.faces) {
    const [x, y] = [((left + right) / 2) * width, ((top + bottom) / 2) * height].map(Math.floor);
    assert.ok(data[4 * (y * width + x) + 3] < 32, `the face at ${x}, ${y} is dimmed`);
  }
});

test('a group that the mask misses is boxed, and not dimmed', async () => {
  const portrait = await portraitOf(group(400));
  assert.deepEqual([portrait.faces.length, isUndimmed(portrait)], [5, true]);
});

test('a false face beside people is dropped', async () => {
  const input = await orange(120).resize(400).toBuffer();
  const wider = await sharp(SAMPLE.file).resize(800).extend({right: 400}).toBuffer();
  const {faces} = await portraitOf(sharp(wider).composite([{input, gravity: 'east'}]));
  assert.ok(faces.length > 0 && faces.every(({right}) => right < 2 / 3));
});

test('a head that fills the picture is a person', async () => {
  const head = sharp(SAMPLE.file).extract({left: 1020, top: 160, width: 360, height: 400});
  assert.equal((await portraitOf(head)).faces.length, 1);
});

test('people whose faces are hidden are still lit', async () => {
  const covers = SAMPLE.noses.map(
    ([x, y]) => `<circle cx="${1920 * x}" cy="${1350 * y}" r="125" fill="#321"/>`,
  );
  const input = svg(1920, 1350, covers.join(''));
  const portrait = await portraitOf(sharp(SAMPLE.file).composite([{input}]));
  assert.deepEqual([portrait.hasPeople, portrait.faces, isUndimmed(portrait)], [true, [], false]);
});

test('a frame leaves no tensor behind', async () => {
  await portraitOf(group(0));
  const {numTensors} = tf.memory();
  await portraitOf(group(0));
  assert.equal(tf.memory().numTensors, numTensors);
});
