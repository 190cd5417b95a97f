#include "kernels/gemm/segments.h"

#include "kernels/gemm/long_sum.h"

namespace kestrel::gemm {
namespace {

// Takes the run of terms that is contiguous on both sides out of `terms`, and returns its length.
int take_run(TermLoops& terms) {
  const bool contiguous = terms.depth() > 0 && terms[terms.depth() - 1].strides == std::array{1, 1};
  return contiguous ? terms.take_innermost().count : 1;
}

}  // namespace

int most_segments(TermLoops terms, int depth) {
  if (terms.iterations() == 0) return 1;
  const int run = take_run(terms);
  return terms.iterations() * (ceil_div(run - 1, kLongestPiece) + 1) + depth / kLongestPiece;
}

int list_segments(TermLoops terms, int first_row, int depth, Segment* to) {
  *to = {};
  if (terms.iterations() == 0) return 1;
  // Groups of pieces must end at fixed rows too, so there a piece with no terms is listed as well.
  const bool has_groups = depth > kPiecesInGroup * kLongestPiece;
  const int run = take_run(terms);
  int count = 0;
  int piece = -1;
  int furthest = -1;
  bool has_pieces = false;
  std::array end{0, 0};
  for (int i = 0; i < terms.iterations(); ++i) {
    std::array start = terms.offsets(i);
    for (int rest = run; rest > 0; start = end) {
      const int row = first_row + start[1];
      const int next = row / kLongestPiece;
      if (count > 0) {
        to[count - 1] = {to[count - 1].length, start[0] - end[0], start[1] - end[1], next != piece};
        has_pieces |= next != piece;
      }
      for (; has_groups && furthest + 1 < next; ++furthest) {
        to[count++] = {0, 0, 0, true};
        has_pieces = true;
      }
      furthest = std::max(furthest, next);
      piece = next;
      const int length = std::min(rest, kLongestPiece - row % kLongestPiece);
      to[count++] = {length, 0, 0, false};
      end = {start[0] + length, start[1] + length};
      rest -= length;
    }
  }
  to[count - 1].ends_piece = has_pieces;
  return count;
}

}  // namespace kestrel::gemm
