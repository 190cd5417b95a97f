#include "graph/record/weight_cache.h"

#include <algorithm>

#include "kernels/growing.h"
#include "runtime/workers.h"

namespace kestrel {

bool PackedWeights::advance(const void* plain, std::byte* copy_scratch) noexcept {
  if (is_ready) return true;
  const bool has_ended = pace::resume(progress, [&] {
    void* const to = elements.as();
    if (!is_only_copy) return packing.pack(packing.key, {{&plain, 1}, {&to, 1}, copy_scratch});
    packing.rearrange(packing.key, elements.as<float>(), scratch.as<std::byte>(), false);
  });
  return is_ready = has_ended && !workers::task_was_lost();
}

std::shared_ptr<PackedWeights> PackedWeights::grown(const std::shared_ptr<PackedWeights>& past,
                                                    const Packing& packing) {
  auto next = std::make_shared<PackedWeights>(packing);
  next->is_only_copy = next->is_ready = true;
  if (past && past->packing.bytes == packing.bytes) {
    const std::shared_ptr<PackedWeights>& first = past->owner ? past->owner : past;
    if (first->claimed_rows <= GrowingRows::of(past->packing).rows) {
      first->claimed_rows = GrowingRows::of(packing).rows;
      next->owner = first;
      return next;
    }
  }
  next->elements = Buffer(packing.bytes);
  return next;
}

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
