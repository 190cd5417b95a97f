// A dense convolution with weights of 8 bits, whose sums are exact. A matrix product is one of 1x1.
#pragma once

#include "kernels/epilogue.h"
#include "kernels/window/geometry.h"
#include "runtime/dtype.h"

namespace kestrel {

struct ByteProduct {
  Geometry geometry;  // of two dimensions
  int columns;
  EpilogueSpec epilogue{};
};

// The inputs are the data, the packed weights, the data's zero point and the epilogue's operands.
// An int32 result has no epilogue.
KernelPtr prepare_byte_product(const ByteProduct& product, DType data, DType result);

}  // namespace kestrel
