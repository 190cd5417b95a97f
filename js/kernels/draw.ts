import type {DrawAttrs} from '@tensorflow/tfjs-core';

import {NUMERIC} from '../dtypes';
import {type Kernel, kernel} from '../kernel';
import {bridge} from '../native/context';
import type {Operand} from '../native/operand';
import {show} from './attributes';

function pixelsOf(image: Operand, alpha: number): ImageData {
  const [height = 0, width = 0, channels = 1] = image.shape;
  if (image.rank < 2 || image.rank > 3 || ![1, 3, 4].includes(channels)) {
    throw new Error(
      `the image is ${show(image.shape)}, but must have two axes of pixels and 1, 3 or 4 channels.`,
    );
  }
  const values = bridge.read(image) as Float32Array | Int32Array;
  const white = image.dtype === 'float32' ? 1 : 255;
  const stray = values.find((value) => value < 0 || value > white);
  if (stray !== undefined) {
    throw new Error(
      `Tensor values for a ${image.dtype} Tensor must be in the range [0 - ${white}] but encountered ${stray}.`,
    );
  }
  const bytes = new Uint8ClampedArray(4 * height * width).fill(Math.round(255 * alpha));
  const written = Math.max(channels, 3);
  for (let pixel = 0; pixel < height * width; pixel++) {
    for (let channel = 0; channel < written; channel++) {
      const value = values[pixel * channels + (channel % channels)]!;
      bytes[4 * pixel + channel] = Math.round(value * (255 / white));
    }
  }
  return new ImageData(bytes, width, height);
}

function draw(image: Operand, {canvas, options}: DrawAttrs): Operand {
  const type = options?.contextOptions?.contextType ?? '2d';
  if (type !== '2d') throw new Error(`the context type must be 2d, but got ${type}.`);
  if (typeof canvas?.getContext !== 'function') throw new Error('canvas must be a canvas.');
  const context = canvas.getContext(
    '2d',
    options?.contextOptions?.contextAttributes ?? {},
  ) as CanvasRenderingContext2D | null;
  if (context === null) throw new Error('the canvas has a context of another type than 2d.');
  const pixels = pixelsOf(image, options?.imageOptions?.alpha ?? 1);
  canvas.width = pixels.width;
  canvas.height = pixels.height;
  context.putImageData(pixels, 0, 0);
  return image;
}

export const drawKernels: Kernel[] = [
  kernel('Draw', {image: NUMERIC}, ({image}, attrs: DrawAttrs) => draw(image, attrs)),
];
