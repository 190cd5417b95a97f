// The gradients that are not themselves a convolution. All sizes are those of the forward op, and
// no tensor is empty.
#pragma once

#include "kernels/kernel.h"
#include "kernels/window/geometry.h"

namespace kestrel {

// The inputs are x and dy. The result is [taps, channels, out_channels].
KernelPtr prepare_filter_gradient(const Geometry& geometry, int out_channels);

// These are for two dimensions and a multiplier of 1, so the filter is [taps, channels].
KernelPtr prepare_depthwise_filter_gradient(const Geometry& geometry);  // of x and dy
KernelPtr prepare_depthwise_input_gradient(const Geometry& geometry);   // of dy and the filter

}  // namespace kestrel
