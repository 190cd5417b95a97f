import type {
  CropAndResizeAttrs,
  ResizeBilinearAttrs,
  RotateWithOffsetAttrs,
  TransformAttrs,
} from '@tensorflow/tfjs-core';

import {FLOAT, INT, REAL} from '../dtypes';
import * as abi from '../generated/abi';
import {type Kernel, kernel} from '../kernel';
import {real} from '../native/arguments';
import {Operand} from '../native/operand';
import {choice, listOf, requireRank, requireShape} from './attributes';
import {asFloat, asNumber, castTo} from './promote';

const INTERPOLATIONS = {nearest: abi.INTERPOLATION_NEAREST, bilinear: abi.INTERPOLATION_BILINEAR};

const BORDERS = {
  constant: abi.BORDER_CONSTANT,
  reflect: abi.BORDER_REFLECT,
  wrap: abi.BORDER_WRAP,
  nearest: abi.BORDER_NEAREST,
};

const sizeOf = (size: ArrayLike<number>, name: string) => listOf(size, name, 2) as [number, number];

function resize(images: Operand, interpolation: number, attrs: ResizeBilinearAttrs): Operand {
  const [height, width] = sizeOf(attrs.size, 'size');
  return abi.resize(
    images,
    height,
    width,
    interpolation,
    attrs.alignCorners,
    attrs.halfPixelCenters,
  );
}

const resizeGradient = (name: string, interpolation: number) =>
  kernel(name, {images: REAL, dy: REAL}, ({images, dy}, attrs: ResizeBilinearAttrs) => {
    requireRank(images, 'images', 4);
    const [, height, width] = images.shape;
    const gradient = abi.resizeBackprop(
      asFloat(dy),
      height!,
      width!,
      interpolation,
      attrs.alignCorners,
      attrs.halfPixelCenters,
    );
    requireShape(images, 'images', gradient.shape);
    return gradient;
  });

function transform(image: Operand, transforms: Operand, attrs: TransformAttrs): Operand {
  requireRank(image, 'image', 4);
  return abi.transform(
    image,
    transforms,
    ...sizeOf(attrs.outputShape ?? image.shape.slice(1, 3), 'outputShape'),
    choice(INTERPOLATIONS, attrs.interpolation, 'interpolation'),
    choice(BORDERS, attrs.fillMode ?? 'constant', 'fillMode'),
    attrs.fillValue ?? 0,
  );
}

/** A list gives red, green and blue. The fourth channel is then opaque. */
function fillPixel(value: number | number[], channels: number): Operand {
  if (typeof value === 'number') return abi.fill('float32', [channels], value);
  const colour = listOf(value, 'fillValue');
  const pixel = Float32Array.from({length: channels}, (_, channel) =>
    channel === 3 ? 255 : real(colour[channel], `fillValue[${channel}]`),
  );
  return Operand.of(pixel, [channels], 'float32');
}

function rotate(image: Operand, {radians, fillValue, center}: RotateWithOffsetAttrs): Operand {
  requireRank(image, 'image', 4);
  const [, height, width, channels] = image.shape;
  const [x, y] = typeof center === 'number' ? [center, center] : listOf(center, 'center', 2);
  return abi.rotate(
    image,
    radians,
    real(x, 'center') * width!,
    real(y, 'center') * height!,
    fillPixel(fillValue, channels!),
  );
}

export const imageKernels: Kernel[] = [
  kernel('ResizeBilinear', {images: REAL}, ({images}, attrs: ResizeBilinearAttrs) =>
    resize(asFloat(images), INTERPOLATIONS.bilinear, attrs),
  ),
  kernel('ResizeNearestNeighbor', {images: REAL}, ({images}, attrs: ResizeBilinearAttrs) =>
    castTo(resize(asNumber(images), INTERPOLATIONS.nearest, attrs), images.dtype),
  ),
  resizeGradient('ResizeBilinearGrad', INTERPOLATIONS.bilinear),
  resizeGradient('ResizeNearestNeighborGrad', INTERPOLATIONS.nearest),
  kernel(
    'CropAndResize',
    {image: REAL, boxes: REAL, boxInd: INT},
    ({image, boxes, boxInd}, attrs: CropAndResizeAttrs) =>
      abi.cropAndResize(
        asFloat(image),
        asFloat(boxes),
        boxInd,
        ...sizeOf(attrs.cropSize, 'cropSize'),
        choice(INTERPOLATIONS, attrs.method ?? 'bilinear', 'method'),
        attrs.extrapolationValue ?? 0,
      ),
  ),
  kernel(
    'Transform',
    {image: FLOAT, transforms: FLOAT},
    ({image, transforms}, attrs: TransformAttrs) => transform(image, transforms, attrs),
  ),
  kernel('RotateWithOffset', {image: FLOAT}, ({image}, attrs: RotateWithOffsetAttrs) =>
    rotate(image, attrs),
  ),
];
