// A convolution of bytes with weights of 8 bits, whose sums are exact. A matrix product is one of
// 1x1.
#pragma once

#include "kernels/bytes/rounding.h"
#include "kernels/elementwise/formula.h"
#include "kernels/kernel.h"
#include "kernels/window/geometry.h"

namespace kestrel {

// Its inputs are the data, the weights, the data's zero point and those of each column's weights.
// A result of int32 is the sums. One of float32 goes through the epilogue, whose operands follow.
// One of bytes is requantized, by the three operands that follow.
struct ByteProduct {
  struct DTypes {
    DType data;
    DType weights;
    DType result = DType::kInt32;
  };

  Geometry geometry;  // of two dimensions
  int columns;
  bool is_depthwise;  // with a column for each channel
  DTypes dtypes;
  Formula epilogue{};
  bytes::Clamp clamp{};
};

KernelPtr prepare_byte_product(const ByteProduct& product);

}  // namespace kestrel
