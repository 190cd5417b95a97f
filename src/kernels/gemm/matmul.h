// Matrix products. No side is empty.
#pragma once

#include "kernels/epilogue.h"
#include "kernels/kernel.h"
#include "kernels/nest.h"
#include "runtime/dtype.h"

namespace kestrel {

struct Matmul {
  int rows;
  int depth;
  int columns;
  // Whether each right-hand matrix is stored as [columns, depth].
  bool transposed = false;
  // Walks the matrices of the result. Its strides count matrices of the left and the right side.
  Nest<2> batch{};
  EpilogueSpec epilogue{};
};

// The inputs are the left side, the right side and the epilogue's operands. An int32 product wraps
// on overflow, has no epilogue and is never transposed.
KernelPtr prepare_matmul(const Matmul& product, DType dtype);

}  // namespace kestrel
