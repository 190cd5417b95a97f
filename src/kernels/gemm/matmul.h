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
  Formula epilogue{};
};

// The inputs are the left side, the right side and the epilogue's operands. Integers wrap on
// overflow. Only a float32 product has an epilogue, or is transposed.
KernelPtr prepare_matmul(const Matmul& product, DType dtype);

}  // namespace kestrel
