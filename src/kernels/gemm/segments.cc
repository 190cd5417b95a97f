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

int count_segments(TermLoops terms) {
  const int run = take_run(terms);
  return std::max(1, terms.iterations() * ceil_div(run, kLongestPiece));
}

void list_segments(TermLoops terms, Segment* to) {
  const int total = terms.iterations();
  if (total == 0) {
    *to = {};
    return;
  }
  const int run = take_run(terms);
  const int runs = terms.iterations();
  std::array start{0, 0};
  for (int i = 1, piece = 0; i <= runs; ++i) {
    int length = run;
    for (; length > kLongestPiece; length -= kLongestPiece) *to++ = {kLongestPiece, 0, 0, true};
    if (i == runs) {
      *to = {length, 0, 0, total > kLongestPiece};
      return;
    }
    piece += length;
    const bool full = piece + run > kLongestPiece;
    if (full) piece = 0;
    const auto next = terms.offsets(i);
    *to++ = {length, next[0] - start[0] - run, next[1] - start[1] - run, full};
    start = next;
  }
}

}  // namespace kestrel::gemm
