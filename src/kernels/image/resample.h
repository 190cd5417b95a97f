// Resampling on a grid whose rows and columns are chosen apart: resizing and cropping.
#pragma once

#include "kernels/image/sampling.h"
#include "kernels/kernel.h"

namespace kestrel {

// The flags are those of TensorFlow's resize ops.
struct Resizing {
  Sampling sampling;
  bool align_corners;
  bool half_pixel_centers;
};

KernelPtr prepare_resize(const Resizing& resizing);

// Spreads the gradient of the result back to the images. The sizes are those of the forward op.
KernelPtr prepare_resize_gradient(const Resizing& resizing);

// Of the images, a box for each result, and the number of the image that it is taken from.
KernelPtr prepare_crop(const Sampling& sampling, float fill_value);

}  // namespace kestrel
