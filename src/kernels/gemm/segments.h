// The order in which a tile walks the terms of its sums.
#pragma once

#include "kernels/nest.h"

namespace kestrel::gemm {

// Walks the terms of a sum. Its strides are in elements of the left-hand side and in rows of the
// right-hand side. A loop that runs 0 times leaves just the epilogue.
using TermLoops = Nest<2, 4>;

// Terms that are contiguous on both sides. The gaps lead from its end to the start of the next.
struct Segment {
  int length;
  int left_gap;
  int right_gap;
  // Whether the registers then go to a LongSum. None does in a sum of just one piece.
  bool ends_piece;
};

// At least 1.
int count_segments(TermLoops terms);

// The result depends on nothing but `terms`, so neither does the rounding of a sum.
void list_segments(TermLoops terms, Segment* to);

}  // namespace kestrel::gemm
