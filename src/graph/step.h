// A step computes one pending value, together with the values that are fused into it. Planning one
// changes nothing, and takes time in proportion to its own size, so no plan is cached.
#pragma once

#include <memory>
#include <vector>

#include "graph/node.h"

namespace kestrel {

class Step {
 public:
  virtual ~Step() = default;

  // The values that must be ready before run(). The step's own value keeps them alive.
  [[nodiscard]] std::span<Value* const> needs() const { return needs_; }
  // The values that run() computes without storing them.
  [[nodiscard]] std::span<Value* const> fused() const { return fused_; }

  // Returns the value's elements. If it throws, it has changed no value.
  virtual Buffer run() = 0;

 protected:
  std::vector<Value*> needs_;
  std::vector<Value*> fused_;
};

// Whether a step in which `uses` inputs are `value` may compute it without storing it.
inline bool may_fuse(const Value& value, int uses) {
  return value.node() != nullptr && value.consumers() == uses && !value.was_passed_over();
}

// Whether `value` is a product, or a chain of ops after one that all fit its epilogue.
bool ends_product(Value& value);

// Null unless ends_product(value).
std::unique_ptr<Step> plan_product(Value& value);

// For a value that is pending on an ElementwiseNode.
std::unique_ptr<Step> plan_elementwise(Value& value);

}  // namespace kestrel
