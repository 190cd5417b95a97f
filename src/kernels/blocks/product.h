// A product of floats with weights of 4 or 8 bits that have a scale for each block.
#pragma once

#include "kernels/kernel.h"

namespace kestrel {

// The inputs are [rows, depth] floats, and then the levels, the scales and perhaps the zero points,
// each with a row of whole words for each column.
struct BlockProduct {
  static constexpr const char* kName = "block_matmul";
  // A block's length is a multiple of this.
  static constexpr int kUnit = 16;

  int bits;
  int block;
  int depth;
  int columns;
  bool has_zero_points;
  bool is_signed;  // only with 8 bits

  [[nodiscard]] int blocks() const { return (depth - 1) / block + 1; }
  // The words in a row of each of those three inputs.
  [[nodiscard]] std::array<int, 3> row_words() const {
    const int levels_in_word = 32 / bits;
    return {blocks() * (block / levels_in_word), blocks(),
            has_zero_points ? ceil_div(blocks(), levels_in_word) : 0};
  }
};

KernelPtr prepare_block_product(const BlockProduct& product, int rows);

}  // namespace kestrel
