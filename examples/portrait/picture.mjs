// Reads the photo and writes the portrait, under Node.
import sharp from 'sharp';

import {BOX_COLOUR, outline, workingSize} from './pipeline.mjs';

/** @typedef {import('./pipeline.mjs').Pixels} Pixels */

/** @param {Pixels} pixels */
const toImage = ({data, width, height}) => sharp(data, {raw: {width, height, channels: 4}});

/**
 * @param {import('sharp').Sharp} image
 * @returns {Promise<Pixels>}
 */
async function toPixels(image) {
  const {data, info} = await image.ensureAlpha().raw().toBuffer({resolveWithObject: true});
  return {data, width: info.width, height: info.height};
}

/** @param {Buffer} bytes */
export const decodePhoto = (bytes) => toPixels(sharp(bytes).autoOrient().toColourspace('srgb'));

/**
 * @param {Pixels} pixels
 * @param {{width: number, height: number}} size
 */
export const stretch = (pixels, {width, height} = workingSize(pixels.width, pixels.height)) =>
  toPixels(toImage(pixels).resize(width, height, {fit: 'fill', kernel: 'mitchell'}));

/**
 * Returns the bytes of a file in `format`.
 * @param {Pixels} photo
 * @param {import('./pipeline.mjs').Portrait} portrait
 * @param {'png' | 'jpeg' | 'webp'} format
 */
export async function drawPortrait(photo, {faces, shade}, format) {
  const {width, height} = photo;
  const boxes = faces
    .map((face) => outline(face, width, height))
    .map(
      (box) =>
        `<rect x="${box.x}" y="${box.y}" width="${box.width}" height="${box.height}" ` +
        `rx="${box.radius}" stroke-width="${box.stroke}" stroke="${BOX_COLOUR}" fill="none"/>`,
    );
  const {data} = await stretch(shade, photo);
  return toImage(photo)
    .composite([
      {input: Buffer.from(data), raw: {width, height, channels: 4}},
      {input: Buffer.from(`<svg width="${width}" height="${height}">${boxes.join('')}</svg>`)},
    ])
    .toFormat(format, format === 'png' ? {} : {quality: 92, chromaSubsampling: '4:4:4'})
    .toBuffer();
}
