// Elementwise work on bytes, on XNNPACK's micro-kernels.
#pragma once

#include "kernels/bytes/rounding.h"
#include "kernels/kernel.h"

namespace kestrel {

// A sum or a product of two tensors of one shape and dtype.
struct BytePair {
  static constexpr const char* kName = "quantized_binary";

  bool multiplies;
  // Each operand's scale over the result's. A product has both in the first.
  std::array<float, 2> ratios;
  std::array<int, 3> zero_points;  // the result's is the last
  bytes::Clamp clamp;
};

KernelPtr prepare_byte_pair(const BytePair& pair, DType dtype, int count);

// Of the bytes and their table.
KernelPtr prepare_lookup(int count);

}  // namespace kestrel
