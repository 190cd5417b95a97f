#include "ops/handles.h"

#include <vector>

#include "runtime/error.h"

namespace kestrel {
namespace {

// Handles count up, so a released one stays invalid for a billion tensors. Below this they are
// small integers to JavaScript engines.
constexpr kestrel_tensor kHandleMask = (1 << 30) - 1;

struct Slot {
  kestrel_tensor handle = 0;
  Tensor tensor;
};

// A handle's low bits are its slot. The size is a power of two, and at least half is free.
[[clang::no_destroy]] std::vector<Slot> slots;
size_t used = 0;
kestrel_tensor latest = 0;

Slot& slot_of(std::vector<Slot>& table, kestrel_tensor handle) {
  return table[static_cast<size_t>(handle) & (table.size() - 1)];
}

}  // namespace

void reserve_handles(int count) {
  const size_t needed = 2 * (used + count);
  if (needed <= slots.size()) return;
  std::vector<Slot> larger(std::bit_ceil(std::max<size_t>(needed, 256)));
  for (Slot& slot : slots) {
    if (slot.handle != 0) slot_of(larger, slot.handle) = std::move(slot);
  }
  slots.swap(larger);
}

kestrel_tensor add_handle(Tensor tensor) {
  do {
    latest = (latest + 1) & kHandleMask;
  } while (latest == 0 || slot_of(slots, latest).handle != 0);
  tensor.value->add_handles(1);
  slot_of(slots, latest) = {latest, std::move(tensor)};
  ++used;
  return latest;
}

const Tensor& find_handle(kestrel_tensor handle, const char* name) {
  if (handle == 0 || slots.empty() || slot_of(slots, handle).handle != handle) {
    fail("%s is %d, which is not the handle of a live tensor.", name, handle);
  }
  return slot_of(slots, handle).tensor;
}

void remove_handle(kestrel_tensor handle) {
  find_handle(handle, "x").value->add_handles(-1);
  Slot& slot = slot_of(slots, handle);
  slot.handle = 0;
  slot.tensor.value = {};
  --used;
}

}  // namespace kestrel
