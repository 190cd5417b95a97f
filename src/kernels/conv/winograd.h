// Winograd's convolution, for dense 3x3 and 5x5 filters at stride 1: up to a quarter of the
// multiplications, for up to four times the packed weights.
#pragma once

#include "kernels/conv/convolution.h"

namespace kestrel {

// The side of the square of outputs that is fastest, or 0 if direct convolution is.
int winograd_tile(const Geometry& geometry, int out_channels);

// Returns false if a sum is not finite. Then the output must be computed again in another way,
// because a NaN or an infinity spreads over its whole tile.
bool convolve_winograd(const Convolution& convolution, int tile);

}  // namespace kestrel
