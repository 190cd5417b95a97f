#pragma once

#include "kernels/conv/convolution.h"
#include "kernels/conv/winograd/tiling.h"

namespace kestrel::winograd {

KernelPtr prepare(const Convolution& convolution, const Tiling& tiling);

}  // namespace kestrel::winograd
