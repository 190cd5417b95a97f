// Resampling at a free point for each pixel: projective transforms and rotation.
#pragma once

#include <span>

#include "kernels/image/resample.h"
#include "runtime/function_ref.h"
#include "runtime/shape.h"

namespace kestrel {

// In pixels. It may be anywhere, or NaN.
struct Point {
  double x;
  double y;
};

// Says where the pixels of a resulting row are sampled, from `column` on. Runs on any thread.
using Locate = FunctionRef<void(int image, int row, int column, std::span<Point> points)>;

// `shape` is that of `images`. Every pixel outside them is `fill_pixel`. Both are whole Buffers.
void warp(const Shape& shape, ImageSize to, bool bilinear, Locate locate, const float* images,
          const float* fill_pixel, float* out);

}  // namespace kestrel
