// Matrices of 4 or 8 bits with a scale for each block, which multiply floats as they are.
#pragma once

#include "models/program.h"

namespace kestrel::models {

struct Blocks {
  // A smaller matrix is better held as floats.
  [[nodiscard]] bool suit_product() const;
  [[nodiscard]] int count() const { return (depth - 1) / block + 1; }

  int columns;
  int depth;
  int bits;
  int block;
};

// The length of a block that covers a whole row.
int whole_block(int depth);

// From the slots of a matrix [columns, depth] of integers, and of their scales and zero points, to
// those that `block_product` takes. The last two broadcast to [columns, blocks], and the zero
// points may be kNone for 0.
Ints blocks_of_integers(Program& program, const Blocks& blocks, const Ints& slots);

// The slot of the floats `x` times the levels, scales and zero points in `slots`. Those are as
// kestrel_block_matmul takes them, but in any shape, and with no padding to whole words.
int block_product(Program& program, const std::string& label, int x, const Blocks& blocks,
                  const Ints& slots);

}  // namespace kestrel::models
