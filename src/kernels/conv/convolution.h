// Convolutions of channels-last float32 tensors. These choose the kernel for each kind of shape.
// Neither the input nor the result is empty.
#pragma once

#include "kernels/epilogue.h"
#include "kernels/kernel.h"
#include "kernels/window/geometry.h"

namespace kestrel {

enum class ConvolutionKind : uint8_t {
  kDense,      // the filter is [taps, channels, out_channels]
  kDepthwise,  // the filter is [taps, channels, out_channels / channels]
  // The gradient of a dense convolution's input. All sizes are those of the forward op, so the data
  // has the geometry's outputs with `out_channels`, and the result has its inputs.
  kTransposed,
};

struct Convolution {
  ConvolutionKind kind;
  Geometry geometry;
  int out_channels;
  bool may_use_winograd = true;
  Formula epilogue{};

  [[nodiscard]] int result_channels() const {
    return kind == ConvolutionKind::kTransposed ? geometry.channels : out_channels;
  }
};

// The inputs are the data, the filter and the epilogue's operands.
KernelPtr prepare_convolution(const Convolution& convolution);

}  // namespace kestrel
