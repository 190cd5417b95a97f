// Spreads a product over caches and threads.
#pragma once

#include "kernels/gemm/tiles.h"

namespace kestrel::gemm {

// Rows of the result whose sums all have the same terms, such as the pixels of a convolution that
// lose the same taps to the padding.
struct Block {
  int left_offset = 0;  // of the first term of the first row
  int right_row = 0;    // of the first term
  int first_pixel = 0;
  RowLoops rows;
  // Walks the terms of a sum. Its strides are in elements of the left-hand side and in rows of the
  // right-hand side. A loop that runs 0 times leaves just the epilogue.
  Nest<2, 4> terms;
};

void multiply(const float* left, std::span<const Block> blocks, const PackedMatrix& right,
              const Epilogue& epilogue, float* out);

}  // namespace kestrel::gemm
