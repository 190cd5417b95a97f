// Resampling at a free point for each pixel. Every pixel outside the images is `fill_pixel`. Both
// are whole Buffers.
#pragma once

#include <cstdint>

#include "kernels/image/sampling.h"

namespace kestrel {

// In pixels. It may be anywhere, or NaN.
struct Point {
  double x;
  double y;
};

// What a point outside an image reads, as in TensorFlow's ImageProjectiveTransform.
enum class Border : uint8_t { kConstant, kReflect, kWrap, kNearest };

// `transforms` has a row of eight for each image, or one for all if it is `shared`.
void project_images(const Sampling& sampling, Border border, const float* transforms, bool shared,
                    const float* images, const float* fill_pixel, float* out);

// Anticlockwise.
void rotate_images(const Sampling& sampling, double radians, Point centre, const float* images,
                   const float* fill_pixel, float* out);

}  // namespace kestrel
