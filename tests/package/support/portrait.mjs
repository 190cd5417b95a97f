// Checks a portrait by its pixels alone.
import assert from 'node:assert/strict';
import path from 'node:path';

import sharp from 'sharp';

import {ROOT} from '../../../scripts/lib/shell.mjs';

const photoNamed = (name) => path.join(ROOT, 'node_modules/@vladmandic/face-api/demo', name);

/** Points on two photos, in fractions of their sides, model-labelled from the pictures. */
export const SAMPLE = {
  file: photoNamed('sample3.jpg'),
  noses: [
    [0.36, 0.36],
    [0.62, 0.28],
    [0.83, 0.34],
  ],
  people: [
    [0.15, 0.85],
    [0.36, 0.55],
    [0.84, 0.55],
  ],
  background: [
    [0.2, 0.15],
    [0.47, 0.07],
    [0.95, 0.1],
  ],
};
export const OTHER = {
  file: photoNamed('sample6.jpg'),
  noses: [
    [0.17, 0.42],
    [0.39, 0.33],
    [0.66, 0.31],
    [0.83, 0.28],
  ],
  people: [
    [0.2, 0.8],
    [0.45, 0.7],
    [0.8, 0.55],
  ],
  background: [
    [0.04, 0.15],
    [0.35, 0.06],
    [0.95, 0.1],
  ],
};

const WIDTH = 960;
const HEIGHT = 720;

async function load(image) {
  const bytes = await sharp(image)
    .resize(WIDTH, HEIGHT, {fit: 'fill'})
    .removeAlpha()
    .raw()
    .toBuffer();
  return (x, y) => bytes.subarray(3 * (y * WIDTH + x)).subarray(0, 3);
}

const toPixel = ([x, y]) => [Math.round(x * WIDTH), Math.round(y * HEIGHT)];
const isBox = ([r, g, b]) => Math.hypot(r - 0xff, g - 0xb0, b - 0x20) < 25;

function brightness(at, [x, y]) {
  let sum = 0;
  for (let i = 0; i < 81; i++)
    for (const value of at(x + (i % 9), y + Math.floor(i / 9))) sum += value;
  return sum;
}

/** Whether a box's edge lies at the distance of a face's, in each of the four directions. */
const isBoxed = (at, [x, y]) =>
  [
    [1, 0],
    [-1, 0],
    [0, 1],
    [0, -1],
  ].every(([dx, dy]) =>
    Array.from({length: 80}, (_, i) => at(x + dx * (i + 20), y + dy * (i + 20))).some(isBox),
  );

export async function assertPortrait(picture, {file, noses, people, background}) {
  const [before, after] = [await load(file), await load(picture)];
  const kept = (point) => brightness(after, toPixel(point)) / brightness(before, toPixel(point));
  for (const point of noses) assert.ok(isBoxed(after, toPixel(point)), `no box around ${point}`);
  for (const point of [...noses, ...people]) {
    assert.ok(Math.abs(kept(point) - 1) < 0.1, `${point} keeps ${kept(point)} of its light`);
  }
  for (const point of background) {
    assert.ok(Math.abs(kept(point) - 0.2) < 0.05, `${point} keeps ${kept(point)} of its light`);
  }
}
