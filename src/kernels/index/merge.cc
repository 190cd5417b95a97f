#include "kernels/index/merge.h"

#include "runtime/parallel.h"

namespace kestrel {
namespace {

using Entry = RunMerger::Entry;
using Run = std::span<const Entry>;

constexpr int kBlock = 1 << 14;

// Writes the entries in `part` of the merge of two runs.
void merge_part(Run a, Run b, Range part, Entry* out) {
  const int a_size = static_cast<int>(a.size());
  const int b_size = static_cast<int>(b.size());
  // How many of those before the part are from `a`.
  int i = std::max(0, part.begin - b_size);
  for (int most = std::min(part.begin, a_size); i < most;) {
    const int middle = (i + most) / 2;
    a[middle].key >= b[part.begin - 1 - middle].key ? i = middle + 1 : most = middle;
  }
  for (int at = part.begin, j = at - i; at < part.end; ++at) {
    const bool takes_a = j == b_size || (i < a_size && a[i].key >= b[j].key);
    out[at] = takes_a ? a[i++] : b[j++];
  }
}

}  // namespace

void RunMerger::merge(const Operands& io, int32_t* out) const {
  Entry* from = lists_.in(io, 0);
  Entry* to = lists_.in(io, 1);
  for (int count = count_, length = length_; count > length; std::swap(from, to)) {
    const int pairs = ceil_div(count, 2 * length);
    const int merged = std::min(2 * length, wanted_);
    const int blocks = ceil_div(merged, kBlock);
    parallel_for(pairs * blocks, 20 + 12 * std::min(merged, kBlock), [&](int begin, int end, int) {
      for (int task = begin; task < end; ++task) {
        const int pair = task / blocks;
        const int size = std::min(2 * length, count - 2 * pair * length);
        const Run both(from + 2 * pair * length, size);
        const int first = task % blocks * kBlock;
        const Range part{first, std::min({first + kBlock, merged, size})};
        const int middle = std::min(length, size);
        if (part.size() > 0)
          merge_part(both.first(middle), both.subspan(middle), part, to + pair * merged);
      }
    });
    count = (pairs - 1) * merged + std::min(merged, count - 2 * (pairs - 1) * length);
    length = merged;
  }
  parallel_for(wanted_, 2, [&](int begin, int end, int) {
    for (int i = begin; i < end; ++i) out[i] = from[i].index;
  });
}

}  // namespace kestrel
