// The micro-kernels of every matrix product and dense convolution. They run on the calling thread
// and do not allocate.
#pragma once

#include <span>

#include "kernels/epilogue.h"
#include "kernels/gemm/panels.h"
#include "kernels/nest.h"
#include "kernels/window/geometry.h"

namespace kestrel::gemm {

// The rows of a tile, whose sums stay in registers: x86-64 has 16, and without FMA each product
// needs one more.
inline constexpr int kTileRows = simd::kFusedMultiplyAdd ? 6 : 4;

// What a cycle buys, for estimates.
inline constexpr int kProductsPerCycle = simd::kFusedMultiplyAdd ? 6 : 4;

// A row of the left-hand side need not be contiguous: it is some segments of one length. A gap
// leads from the end of one to the start of the next.
struct Gap {
  int left_elements;
  int right_rows;
};

// Walks rows. Its strides are in elements of the left-hand side, and in rows of the result.
using RowLoops = Nest<2, 4>;

struct Pass {
  int segment_length;
  std::span<const Gap> gaps;
  int first_right_row;
  PackedMatrix right;
  Range panels;
  Epilogue epilogue;
  float* out;
};

// Computes the given iterations of `loops`, whose first is row `first_pixel` of the result.
void multiply_rows(const Pass& pass, const float* left, int first_pixel, RowLoops loops,
                   Range iterations);

// out = epilogue(left * right), for a dense `left` of `rows` rows.
void multiply_dense(const float* left, int rows, const PackedMatrix& right,
                    const Epilogue& epilogue, float* out);

}  // namespace kestrel::gemm
