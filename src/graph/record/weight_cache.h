// What has been worked out from one value's elements, for its use as weights. It lives beside the
// elements and dies with them, so no other value can ever be served it.
#pragma once

#include <array>
#include <memory>
#include <optional>

#include "kernels/kernel.h"
#include "runtime/pace.h"

namespace kestrel {

struct PackedWeights {
  // Goes on packing until a pause is due, and returns whether it is done. Only a copy needs the
  // `plain` weights and the packing's scratch.
  bool advance(const void* plain, std::byte* copy_scratch) noexcept;

  [[nodiscard]] void* data() const { return (owner ? owner->elements : elements).as(); }

  // Memory for a cache in that growing form, which a plan is about to fill. It is that of the
  // `past` which it continues, if that has room and nothing else has continued it. `past` may be
  // null.
  static std::shared_ptr<PackedWeights> grown(const std::shared_ptr<PackedWeights>& past,
                                              const Packing& packing);

  Packing packing;
  Buffer elements{};
  bool is_only_copy = false;  // whether it stands in for the value's own elements
  bool is_ready = false;
  pace::Bookmark progress{};
  Buffer scratch{};  // while an only copy is not ready
  // For growing rows: the shorter cache that has the elements, if this one has not. An owner knows
  // how many of its rows are spoken for.
  std::shared_ptr<PackedWeights> owner{};
  int claimed_rows = 0;
};

class WeightCache {
 public:
  // Null if it is not there.
  std::shared_ptr<PackedWeights> find(const Packing& packing);
  // The least recently used makes way, unless another plan has added the same in the meantime.
  void add(std::shared_ptr<PackedWeights> packed);

  [[nodiscard]] bool empty() const { return !packed_.front(); }

  std::optional<bool> all_finite;

 private:
  // The most recently used comes first.
  std::array<std::shared_ptr<PackedWeights>, 4> packed_;
};

}  // namespace kestrel
