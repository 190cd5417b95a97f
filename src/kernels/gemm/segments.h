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

// No list has more segments. `depth` is the rows of the right-hand side.
int most_segments(TermLoops terms, int depth);

// Returns their number, which is at least 1. `first_row` is the first term's on the right-hand
// side. Pieces end at fixed rows, so a sum rounds the same whether or not it leaves out terms that
// are zero, as those of a convolution's padding are.
int list_segments(TermLoops terms, int first_row, int depth, Segment* to);

}  // namespace kestrel::gemm
