// Pooling and dilation of channels-last float32 or int32 tensors. The result is not empty, but the
// input may be.
#pragma once

#include "kernels/kernel.h"
#include "kernels/window/geometry.h"

namespace kestrel {

// The mean of a window that lies wholly in the padding is 0.
enum class PoolingKind : uint8_t { kMaximum, kMean };

struct Pooling {
  PoolingKind kind;
  Geometry geometry;
};

KernelPtr prepare_pooling(const Pooling& pooling, DType dtype);

// Of dy.
KernelPtr prepare_mean_pooling_gradient(const Geometry& geometry);

// Of the input and a filter of [taps, channels], in two dimensions.
KernelPtr prepare_dilation(const Geometry& geometry, DType dtype);

}  // namespace kestrel
