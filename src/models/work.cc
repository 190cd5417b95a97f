#include "models/work.h"

#include "graph/record/key.h"

namespace kestrel::models {

Work::~Work() {
  if (destroy_ != nullptr) destroy_(state_);
}

void Work::swap(Work& other) noexcept {
  std::swap(call_, other.call_);
  std::swap(state_, other.state_);
  std::swap(destroy_, other.destroy_);
  std::swap(arity_, other.arity_);
  std::swap(state_hash_, other.state_hash_);
}

uint64_t Work::digest() const {
  const bool is_told = state_ == nullptr || state_hash_ != 0;
  return is_told ? mix(state_hash_, reinterpret_cast<uintptr_t>(call_)) : 0;
}

void Work::follows_from(uint64_t hash) {
  if (state_ != nullptr) state_hash_ = hash;
}

void Work::follows_from_bytes(size_t count) {
  state_hash_ = hash_of({static_cast<const std::byte*>(state_), count});
}

}  // namespace kestrel::models
