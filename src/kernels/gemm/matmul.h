// Matrix products. No side is empty.
#pragma once

#include "kernels/epilogue.h"
#include "kernels/gemm/panels.h"
#include "kernels/nest.h"
#include "kernels/packings.h"

namespace kestrel {

struct Matmul {
  int rows;
  int depth;
  int columns;
  // Whether each right-hand matrix is stored as [columns, depth].
  bool transposed = false;
  // Walks the matrices of the result. Its strides count matrices of the left and the right side.
  Nest<2> batch{};
};

// Packs `weights` as [depth, columns], or as pack_transposed does if `transposed_groups` is not 0.
// The packing is kept for the next call.
gemm::PackedMatrix packed_weights(Weights weights, int depth, int columns, int transposed_groups);

// For one right-hand matrix, packed once.
void matmul(const Matmul& product, const float* left, Weights right, const Epilogue& epilogue,
            float* out);

// For right-hand matrices that are not worth keeping packed.
void matmul(const Matmul& product, const float* left, const float* right, const Epilogue& epilogue,
            float* out);

// Wraps on overflow. `right` is not transposed.
void matmul(const Matmul& product, const int32_t* left, const int32_t* right, int32_t* out);

}  // namespace kestrel
