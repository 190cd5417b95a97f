// Convolutions of channels-last float32 tensors. These choose the kernel for each kind of shape.
// Neither the input nor the result is empty.
#pragma once

#include "kernels/epilogue.h"
#include "kernels/packings.h"
#include "kernels/window/geometry.h"

namespace kestrel {

struct Convolution {
  Geometry geometry;
  int out_channels;
  const float* in;
  Weights filter;
  const Epilogue& epilogue;
  float* out;
};

// The filter is [taps, channels, out_channels].
void convolve(const Convolution& convolution);

// The filter is [taps, channels, out_channels / channels].
void convolve_depthwise(const Convolution& convolution);

// The gradient of convolve's input. All sizes are those of the forward op, so `in` has the
// geometry's outputs with `out_channels`, and `out` has its inputs.
void convolve_transposed(const Convolution& convolution);

}  // namespace kestrel
