#include "graph/weight_cache.h"

#include <algorithm>

namespace kestrel {

std::shared_ptr<PackedWeights> WeightCache::find(const Packing& packing) {
  const auto found = std::ranges::find_if(
      packed_, [&](const auto& packed) { return packed && packed->packing == packing; });
  if (found == packed_.end()) return nullptr;
  std::rotate(packed_.begin(), found, found + 1);
  return packed_.front();
}

void WeightCache::add(std::shared_ptr<PackedWeights> packed) {
  if (find(packed->packing)) return;
  std::shift_right(packed_.begin(), packed_.end(), 1);
  packed_.front() = std::move(packed);
}

}  // namespace kestrel
