// XNNPACK's grouped convolution: the general engine for depthwise shapes.
#pragma once

#include "kernels/conv/convolution.h"

namespace kestrel {

// Returns false if the output must be computed in another way: if XNNPACK's tables would be huge,
// or if a sum is not finite, because the zero weights that fill its tiles spread NaN and infinity.
bool convolve_depthwise_with_xnnpack(const Convolution& convolution);

}  // namespace kestrel
