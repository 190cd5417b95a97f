// A dense convolution with weights of 8 bits, whose sums are exact. A matrix product is one of 1x1.
#pragma once

#include "kernels/bytes/weights.h"
#include "kernels/epilogue.h"
#include "kernels/window/geometry.h"
#include "runtime/dtype.h"

namespace kestrel {

struct ByteProduct {
  Geometry geometry;  // of two dimensions
  int columns;
  Formula epilogue{};
};

// The inputs are the data, the packed weights, the data's zero point and the epilogue's operands.
// An int32 result has no epilogue.
KernelPtr prepare_byte_product(const ByteProduct& product, DType data, DType result);

// The same for some rows of floats and a 1x1 filter, within another kernel's task.
class ByteRows {
 public:
  ByteRows(int depth, int columns, int rows, Scratch& scratch);

  // The zero point is the input after the weights.
  void run(const Operands& operands, int weights_input, const float* in, const Epilogue& epilogue,
           int thread, float* out) const;

 private:
  bytes::Layout layout_;
  int rows_;
  ScratchArray<int16_t> left_;
  ScratchArray<int32_t> sums_;
};

}  // namespace kestrel
