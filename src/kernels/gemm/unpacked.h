// Products whose right-hand side is read too few times to be worth packing.
#pragma once

#include "kernels/gemm/matmul.h"
#include "kernels/window/geometry.h"

namespace kestrel::gemm {

// For each matrix of the batch.
int64_t unpacked_cycles(const Matmul& product);

// Some float32 matrices of the batch, with no epilogue. The bits are those of the tiles.
void multiply_unpacked(const Matmul& product, Range matrices, const float* left, const float* right,
                       float* out);

}  // namespace kestrel::gemm
