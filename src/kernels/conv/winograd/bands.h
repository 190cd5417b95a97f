// Winograd's method along the height alone. Eight rows of the input give a band of 6 or 4 rows
// of the result, by eight convolutions of one row each. So the filter may have any width and any
// stride along it, and each transformed input serves all of its columns.
#pragma once

#include "kernels/conv/convolution.h"

namespace kestrel::winograd {

// For a dense convolution that prefers_bands accepts.
KernelPtr prepare_bands(const Convolution& convolution);

}  // namespace kestrel::winograd
