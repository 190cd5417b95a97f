#include "models/work.h"

namespace kestrel::models {

Work::~Work() {
  if (destroy_ != nullptr) destroy_(state_);
}

void Work::swap(Work& other) noexcept {
  std::swap(call_, other.call_);
  std::swap(state_, other.state_);
  std::swap(destroy_, other.destroy_);
  std::swap(arity_, other.arity_);
}

}  // namespace kestrel::models
