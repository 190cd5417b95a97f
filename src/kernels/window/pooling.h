// Pooling and dilation of channels-last tensors of float or int32_t. The result is not empty, but
// the input may be.
#pragma once

#include "kernels/window/geometry.h"

namespace kestrel {

template <class T>
void max_pool(const Geometry& geometry, const T* in, T* out);

// A window that lies wholly in the padding gives 0.
void average_pool(const Geometry& geometry, const float* in, float* out);
void average_pool(const Geometry& geometry, const int32_t* in, int32_t* out);

void average_pool_gradient(const Geometry& geometry, const float* dy, float* dx);

// In two dimensions. The filter is [taps, channels].
template <class T>
void dilate(const Geometry& geometry, const T* in, const T* filter, T* out);

}  // namespace kestrel
