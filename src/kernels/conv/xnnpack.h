// XNNPACK's grouped convolution: the general engine for depthwise shapes.
#pragma once

#include "kernels/conv/convolution.h"

namespace kestrel {

// Returns false if a sum is not finite. Then the output must be computed again in another way,
// because XNNPACK fills its tiles with zero weights, which spread a NaN or an infinity.
bool convolve_depthwise_with_xnnpack(const Convolution& convolution);

}  // namespace kestrel
