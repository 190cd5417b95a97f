// A log of the ops that depend on some inputs, kept beside the graph while they run as usual.
// Whatever else those ops read becomes a constant.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <unordered_map>

#include "graph/node.h"

namespace kestrel {

// Looks at indices, and fails if they are not valid.
using Check = std::function<void(std::span<const int32_t> indices)>;

// A value of a trace: an input, a constant, or the result of an op on earlier entries.
struct Traced {
  struct Use {
    int entry;
    Shape shape;
  };

  DType dtype;
  Shape shape;
  // Whether it depends on an input that is not steady.
  bool varies = false;
  int input = -1;
  Held constant{};
  std::optional<Op> op{};
  std::vector<Use> uses{};
  // The views of an entry that does not vary form a chain, from the latest back.
  int latest_view = -1;
  int earlier_view = -1;
};

struct TracedCheck {
  int entry;
  Check check;
};

class Trace {
 public:
  // An op and its step take about 1 KiB.
  static constexpr int kMostEntries = 32768;

  Trace();

  // The same value, as the next input.
  ValueRef add_input(const Tensor& x, bool is_steady);

  // Marks the pending `result` if it depends on an input.
  void note_op(ValueRef& result);
  void note_read(const ValueRef& x);
  // Returns whether `x` depends on an input.
  bool note_check(const ValueRef& x, const Check& check);

  // The entry of `x`, which becomes a constant unless it depends on an input.
  int entry_of(const ValueRef& x) { return entry_of(x, 0); }

  // Fails unless the log tells the whole story.
  void require_replayable() const;
  [[nodiscard]] const std::vector<Traced>& entries() const { return entries_; }
  [[nodiscard]] const std::vector<TracedCheck>& checks() const { return checks_; }
  // The most bytes that had handles at once, beyond those at the start.
  [[nodiscard]] int64_t peak_bytes() const { return most_live_ - first_live_; }

 private:
  [[nodiscard]] bool is_marked(const ValueRef& x) const;
  int entry_of(const ValueRef& x, int depth);
  int add(Traced entry);
  int add_op(const Value& value, int depth);
  void spoil(const char* reason);

  uint64_t first_mark_;
  std::vector<Traced> entries_;
  std::vector<TracedCheck> checks_;
  // By their serials, or for a scalar by its dtype and bits.
  std::unordered_map<uint64_t, int> constants_;
  int inputs_ = 0;
  int64_t first_live_;
  int64_t most_live_;
  const char* spoiled_by_ = nullptr;
};

}  // namespace kestrel
