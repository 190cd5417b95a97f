// A compiled trace. What varies is replayed by routines. What depends only on constants and steady
// inputs is recorded as ordinary ops, and kept until one of those inputs is another value.
#pragma once

#include "graph/routine.h"

namespace kestrel {

class Function {
 public:
  // Fails if the trace cannot be replayed, and in any case leaves it fit for another attempt.
  Function(Trace& trace, std::span<const Tensor> outputs);

  [[nodiscard]] int output_count() const { return static_cast<int>(outputs_.size()); }

  // Checks the inputs and all indices, and records the rest.
  std::vector<Tensor> run(std::span<const Tensor> inputs);

 private:
  // A routine with the entries that it gives. It is null if there are none.
  struct Stage {
    std::shared_ptr<Routine> routine;
    std::vector<int> targets;
  };
  // Names a value without keeping it alive.
  using Identity = std::pair<uint64_t, uint64_t>;

  [[nodiscard]] Stage stage_for(std::vector<int> wanted) const;
  [[nodiscard]] std::vector<int> checked_entries() const;
  void require_fitting(std::span<const Tensor> inputs) const;
  void renew_steady_values(std::span<const Tensor> inputs);
  [[nodiscard]] ValueRef value_of(int entry, std::span<const Tensor> inputs) const;

  std::shared_ptr<const std::vector<Traced>> entries_;
  std::vector<int> inputs_;
  std::vector<Traced::Use> outputs_;
  std::vector<TracedCheck> checks_;
  // Indices that cost little are computed apart, so that the rest need not run within the call.
  Stage early_;
  Stage main_;
  int64_t peak_bytes_;

  std::vector<Identity> steady_inputs_;
  // By entry. Empty until the first run.
  std::vector<Held> steady_values_;
};

}  // namespace kestrel
