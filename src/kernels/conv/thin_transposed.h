// A transposed convolution into 1 to 3 channels whose windows do not overlap, as at the end of a
// segmentation network. All the outputs of an input pixel are one row of a matrix product, which
// fills the vectors that the channels alone cannot.
#pragma once

#include "kernels/conv/convolution.h"

namespace kestrel {

bool suits_thin_transposed(const Convolution& convolution);

KernelPtr prepare_thin_transposed(const Convolution& convolution);

}  // namespace kestrel
