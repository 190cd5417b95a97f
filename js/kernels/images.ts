import type {CropAndResizeAttrs, ResizeBilinearAttrs} from '@tensorflow/tfjs-core';

import {INT, REAL} from '../dtypes';
import * as abi from '../generated/abi';
import {type Kernel, kernel} from '../kernel';
import type {Operand} from '../native/operand';
import {choice, listOf, requireRank, requireShape} from './attributes';
import {asFloat, asNumber, castTo} from './promote';

const INTERPOLATIONS = {nearest: abi.INTERPOLATION_NEAREST, bilinear: abi.INTERPOLATION_BILINEAR};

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
];
