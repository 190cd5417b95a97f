#include "models/stretch.h"

#include "runtime/shape.h"

namespace kestrel::models {

Memo::~Memo() {
  if (function != 0) kestrel_function_release(function);
}

Stretch::Stretch(Instructions all) : instructions(all), memos(std::make_shared<std::list<Memo>>()) {
  enum Fate : uint8_t { kUnmet, kTaken, kOwn, kGone };
  std::map<int, int> fates;
  for (const Instruction* instruction : all) {
    for (const int slot : instruction->reads) {
      if (fates.emplace(slot, kTaken).second) takes.push_back(slot);
    }
    for (const int slot : instruction->outputs) fates[slot] = kOwn;
    for (const int slot : instruction->frees) {
      if (std::exchange(fates[slot], kGone) != kOwn) frees.push_back(slot);
    }
  }
  for (const Instruction* instruction : all) {
    for (const int slot : instruction->outputs) {
      if (slot != kNone && fates[slot] == kOwn) gives.push_back(slot);
    }
  }
}

// Floats steer as the scales of a resizing do, one for each axis. More are data, such as angles.
bool steers(In x) {
  return x.is_known() && x.count() <= (is_float(x.dtype()) ? kMaxRank / 2 : Tensor::kShort);
}

void encode(In x, Key& key) {
  if (!x) return key.add(-1);
  const bool is_listed = steers(x);
  key.add(x.rank() << 8 | static_cast<int>(x.dtype()) << 1 | (is_listed ? 1 : 0));
  for (const int size : x.shape()) key.add(size);
  if (!is_listed) return;
  const auto* const bytes = static_cast<const uint8_t*>(x.elements());
  uint32_t word = 0;
  for (int at = x.count() * size_of(x.dtype()) - 1; at >= 0; --at) {
    word = word << 8 | bytes[at];
    if (at % 4 == 0) key.add(word);
  }
}

}  // namespace kestrel::models
