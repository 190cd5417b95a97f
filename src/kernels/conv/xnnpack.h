// Depthwise convolution of any shape, on XNNPACK's micro-kernels.
#pragma once

#include "kernels/conv/convolution.h"

namespace kestrel {

KernelPtr prepare_xnnpack_depthwise(const Convolution& convolution);

}  // namespace kestrel
