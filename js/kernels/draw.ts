import type {DrawAttrs} from '@tensorflow/tfjs-core';

import {NUMERIC} from '../dtypes';
import * as abi from '../generated/abi';
import {type Kernel, kernel} from '../kernel';
import {bridge} from '../native/context';
import type {Operand} from '../native/operand';

function pixelsOf(image: Operand, alpha: number): ImageData {
  const pixels = abi.packRgba(image, alpha);
  const [height, width] = pixels.shape as [number, number];
  const {buffer} = bridge.copy(pixels) as Int32Array<ArrayBuffer>;
  return new ImageData(new Uint8ClampedArray(buffer), width, height);
}

/** It has no result, since `tf.browser.draw` would not dispose one. */
function draw(image: Operand, {canvas, options}: DrawAttrs): [] {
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
  return [];
}

export const drawKernels: Kernel[] = [
  kernel('Draw', {image: NUMERIC}, ({image}, attrs: DrawAttrs) => draw(image, attrs)),
];
