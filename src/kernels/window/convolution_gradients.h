// The gradients that are not themselves a convolution. All sizes are those of the forward op, and
// no tensor is empty.
#pragma once

#include "kernels/window/geometry.h"

namespace kestrel {

// `dfilter` is [taps, channels, out_channels].
void filter_gradient(const Geometry& geometry, int out_channels, const float* x, const float* dy,
                     float* dfilter);

// These are for two dimensions and a multiplier of 1, so the filter is [taps, channels].
void depthwise_filter_gradient(const Geometry& geometry, const float* x, const float* dy,
                               float* dfilter);
void depthwise_input_gradient(const Geometry& geometry, const float* dy, const float* filter,
                              float* dx);

}  // namespace kestrel
