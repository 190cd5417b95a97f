// The passes that make bytes of floats and of integer sums.
#pragma once

#include "kernels/bytes/rounding.h"
#include "kernels/kernel.h"

namespace kestrel::bytes {

// The two results of kestrel_fit_quantization, for `count` floats. The scale is NaN if one is.
KernelPtr prepare_fit(int count);

// Of the floats, their scale and their zero point.
KernelPtr prepare_quantization(DType dtype, int count);

// Of rows of sums, a bias and a factor for each column, and the zero point.
KernelPtr prepare_requantization(DType dtype, Clamp clamp, int rows, int columns);

}  // namespace kestrel::bytes
