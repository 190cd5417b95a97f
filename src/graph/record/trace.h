// A symbolic copy of every node that is recorded while it is open. The ops run as usual. Whatever
// they read that is neither an input nor another's result is a constant.
#pragma once

#include "graph/record/node.h"

namespace kestrel {

class Trace {
 public:
  // A node and its step take about 1 KiB.
  static constexpr int kMostOps = 32768;

  struct Input {
    Tensor placeholder;
    // Whether most runs get the same value for it, as they do for weights.
    bool is_parameter;
  };

  Trace();

  // The same value, as the next input.
  ValueRef add_input(const Tensor& x, bool is_parameter);
  // Copies the node of these new results, and marks them.
  void note_op(std::span<ValueRef> results);
  void note_read(const ValueRef& x);
  // `reason` follows "because".
  void spoil(const char* reason);

  // What stands for `x` in the trace, which for a constant is itself.
  [[nodiscard]] ValueRef copy_of(const ValueRef& x) const;

  // Fails unless the copy tells the whole story.
  void require_replayable() const;
  [[nodiscard]] const std::vector<Input>& inputs() const { return inputs_; }
  // The inputs' placeholders and the results, in their order.
  [[nodiscard]] const std::vector<ValueRef>& values() const { return values_; }
  // The most bytes that had handles at once, beyond those at the start.
  [[nodiscard]] int64_t peak_bytes() const { return most_live_ - first_live_; }

 private:
  [[nodiscard]] bool is_marked(const ValueRef& x) const;
  [[nodiscard]] bool depends_on_input(const ValueRef& x) const;
  void add(ValueRef& x, ValueRef copy, bool depends_on_input);

  uint64_t first_mark_;
  std::vector<Input> inputs_;
  std::vector<ValueRef> values_;
  int ops_ = 0;
  int64_t first_live_;
  int64_t most_live_;
  const char* spoiled_by_ = nullptr;
};

}  // namespace kestrel
