// Ops that sample an image at points.
import * as abi from '../../../generated/abi';
import type {Run} from '../../program';
import {
  along,
  broadcastTo,
  concat,
  fail,
  mul,
  numbersOf,
  reduce,
  reshape,
  sliceAxis,
  stack,
  tensorOf,
  upTo,
} from '../../tensors';
import type {Node, Op} from '../node';
import {channelsFirst, channelsLast} from './windows';

const MOST_SAMPLES = 2 ** 14;

function defineRoiAlign(node: Node): Run {
  const shift =
    node.opset < 16
      ? 0
      : node.choice('coordinate_transformation_mode', {half_pixel: 0.5, output_half_pixel: 0});
  // The largest of a sample's weighted corners is not what any framework means by 'max'.
  node.choice('mode', {avg: true});
  const bins = [node.int('output_width', 1), node.int('output_height', 1)];
  const [ratio, scale] = [node.int('sampling_ratio', 0), node.float('spatial_scale', 1)];
  return ([input, regions, images]) => {
    if (input.rank !== 4 || regions.size !== 4 * images.size)
      fail('X, rois and batch_indices do not fit each other.');
    const [x, corners, channels] = [channelsLast(input), numbersOf(regions), input.shape[1]];
    if (images.size === 0) return abi.fill('float32', [0, channels, bins[1], bins[0]], 0);
    const pooled = numbersOf(images).map((image, region) => {
      const [across, down] = bins.map((count, axis) => {
        const [size, first] = [input.shape[3 - axis], corners[4 * region + axis] * scale - shift];
        const length = Math.max(
          corners[4 * region + axis + 2] * scale - shift - first,
          shift ? -Infinity : 1,
        );
        const each = ratio > 0 ? ratio : Math.max(Math.ceil(Math.fround(length / count)), 0);
        if (!(each * count <= MOST_SAMPLES))
          fail(`a region is above the limit of ${MOST_SAMPLES} samples a side.`);
        const places = upTo(each * count).map((i) => first + ((i + 0.5) * length) / (each * count));
        const vector = (value: (place: number) => number) =>
          tensorOf(places.map(value), 'float32', axis ? [places.length, 1] : [places.length]);
        return {
          each,
          grid: vector((at) => (2 * at + 1) / size - 1),
          weights: vector((at) => (at < -1 || at > size ? 0 : 1 / each)),
        };
      });
      const shape = [1, down.grid.size, across.grid.size];
      const grid = stack(
        [across, down].map((side) => broadcastTo(side.grid, shape)),
        -1,
      );
      const samples = abi.gridSample(
        sliceAxis(x, 0, image, 1),
        grid,
        abi.RESAMPLING_LINEAR,
        abi.BORDER_NEAREST,
        false,
      );
      const weighted = mul(samples, reshape(mul(across.weights, down.weights), [...shape, 1]));
      return reduce(
        abi.REDUCE_SUM,
        reshape(weighted, [1, bins[1], down.each, bins[0], across.each, channels]),
        [2, 4],
        false,
      );
    });
    return channelsFirst(concat(pooled, 0));
  };
}

export const regionOps: Record<string, Op> = {
  RoiAlign: [3, 3, defineRoiAlign],
  GridSample: [
    2,
    2,
    (node) => {
      const [linear, cubic] = [abi.RESAMPLING_LINEAR, abi.RESAMPLING_CUBIC];
      const mode = node.choice('mode', {
        linear,
        bilinear: linear,
        cubic,
        bicubic: cubic,
        nearest: abi.RESAMPLING_HALF_EVEN,
      });
      const border = node.choice('padding_mode', {
        zeros: abi.BORDER_CONSTANT,
        border: abi.BORDER_NEAREST,
        reflection: abi.BORDER_REFLECT,
      });
      const alignsCorners = node.flag('align_corners');
      return ([x, grid]) =>
        channelsFirst(abi.gridSample(channelsLast(x), grid, mode, border, alignsCorners));
    },
  ],
  AffineGrid: [
    2,
    2,
    (node) => {
      const alignsCorners = node.flag('align_corners');
      return ([theta, size]) => {
        const [batch, , ...sides] = numbersOf(size);
        const lines = sides.map((side, axis) => {
          const step = 2 / (alignsCorners ? Math.max(side - 1, 1) : side);
          return along(
            abi.range('float32', alignsCorners ? -1 : step / 2 - 1, step, side),
            axis,
            sides.length,
          );
        });
        const points = stack(
          [...lines.reverse(), abi.fill('float32', [], 1)].map((line) => broadcastTo(line, sides)),
          -1,
        );
        return reshape(abi.matmul(reshape(points, [-1, sides.length + 1]), theta, false, true), [
          batch,
          ...sides,
          sides.length,
        ]);
      };
    },
  ],
};
