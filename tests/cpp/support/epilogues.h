// The elementwise ops that a convolution or matrix product takes into its epilogue.
#pragma once

#include "support/arrays.h"

namespace kestrel::test {

// Follows `product`, which is still pending, with a random choice of bias, scale, shift, residual,
// activation and tail, and does the same to `expected`.
Owned follow_with_epilogue(Random& random, Owned product, Array& expected);

}  // namespace kestrel::test
