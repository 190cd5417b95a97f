#include "kernels/packings.h"

#include <algorithm>

namespace kestrel {

Packing& Packings::get(PackingKind kind, const Dims& key,
                       FunctionRef<std::unique_ptr<Packing>()> make) {
  auto found = std::ranges::find_if(entries_, [&](const std::unique_ptr<Entry>& entry) {
    return entry && entry->kind == kind && entry->key == key;
  });
  if (found == entries_.end()) {
    found = entries_.end() - 1;
    found->reset();
    *found = std::make_unique<Entry>(kind, key, make());
  }
  for (; found != entries_.begin(); --found) found->swap(found[-1]);
  return *entries_.front()->packing;
}

const float* Packings::floats(PackingKind kind, const Dims& key, int64_t count,
                              FunctionRef<void(float*)> pack) {
  const auto make = [&] {
    auto packing = std::make_unique<Packing>(Buffer::of<float>(count));
    pack(packing->buffer.as<float>());
    return packing;
  };
  return get(kind, key, make).buffer.as<float>();
}

}  // namespace kestrel
