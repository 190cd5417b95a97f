// Where pooling and dilation find their maxima, and the gradients that follow from that.
#pragma once

#include "kernels/window/geometry.h"

namespace kestrel {

// For each output, the offset in `in` of the first tap that gives its maximum, or -1 if the window
// holds only padding and NaN. `filter` is that of a dilation, or null for max pooling.
template <class T>
void find_winners(const Geometry& geometry, const T* in, const T* filter, int32_t* winners);

// Makes each offset count from the start of its own image.
void drop_batch_from_winners(const Geometry& geometry, int32_t* winners);

// These add each element of `dy` to the gradient of what won its window.
void credit_inputs(const Geometry& geometry, const int32_t* winners, const float* dy, float* dx);
void credit_filter(const Geometry& geometry, const int32_t* winners, const float* dy,
                   float* dfilter);

}  // namespace kestrel
