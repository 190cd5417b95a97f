// Dense convolution as a matrix product that reads the input in place. The result is cut into
// blocks of pixels that have the same taps, so that no padding and no inserted zero is ever stored
// or multiplied.
#pragma once

#include "kernels/conv/convolution.h"
#include "kernels/gemm/driver.h"

namespace kestrel {

// A depthwise convolution counts as dense if its input has one channel.
gemm::Driver direct_driver(const Convolution& convolution, Scratch& scratch);

KernelPtr prepare_direct(const Convolution& convolution);

}  // namespace kestrel
