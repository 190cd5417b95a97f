// XNNPACK's grouped convolution: the general engine for depthwise shapes.
#pragma once

#include "kernels/conv/convolution.h"

namespace kestrel {

void convolve_depthwise_with_xnnpack(const Convolution& convolution);

}  // namespace kestrel
