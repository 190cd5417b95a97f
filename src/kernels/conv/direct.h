// Dense convolution as a matrix product that reads the input in place. The result is cut into
// blocks of pixels that have the same taps, so that no padding and no inserted zero is ever stored
// or multiplied.
#pragma once

#include "kernels/conv/convolution.h"

namespace kestrel {

void convolve_direct(const Convolution& convolution);
void convolve_transposed_direct(const Convolution& convolution);

}  // namespace kestrel
