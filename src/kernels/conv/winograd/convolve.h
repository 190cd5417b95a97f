#pragma once

#include "kernels/conv/convolution.h"
#include "kernels/conv/winograd/plan.h"

namespace kestrel::winograd {

// Returns false if a sum is not finite. Then the output must be computed again in another way,
// because a NaN or an infinity spreads over its whole tile.
bool convolve(const Convolution& convolution, const Plan& plan);

}  // namespace kestrel::winograd
