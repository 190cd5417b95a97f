// Where pooling and dilation find their maxima, and the gradients that follow from that. A window's
// winner is its first tap that gives the maximum. One of only padding and NaN has none.
#pragma once

#include "kernels/kernel.h"
#include "kernels/window/geometry.h"

namespace kestrel {

// The offset of each winner of a max pooling in its image, or in the whole batch; -1 for none.
KernelPtr prepare_winners(const Geometry& geometry, DType dtype, bool include_batch);

enum class WinnerGradient : uint8_t { kOfPoolingInput, kOfDilationInput, kOfDilationFilter };

// Of dy, the input, and the filter of a dilation. The last two have `dtype`. Adds each element of
// dy to the gradient of what won its window.
KernelPtr prepare_winner_gradient(WinnerGradient gradient, const Geometry& geometry, DType dtype);

}  // namespace kestrel
