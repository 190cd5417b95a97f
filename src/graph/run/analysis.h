// What the values of a trace are: which lead to its outputs, which are the same, and which are
// invariant and worth keeping.
#pragma once

#include "graph/record/body.h"
#include "graph/record/trace.h"

namespace kestrel {

// Stores a constant, and if its elements are needed makes it plain, unless it has a fault.
using ComputeConstant = FunctionRef<void(Value& constant, bool needs_elements)>;

class TraceAnalysis {
 public:
  TraceAnalysis(const Trace& trace, std::span<const Tensor> results, ComputeConstant compute);

  // In recorded order, after the inputs.
  Subgraph graph{true};
  std::vector<int> outputs;

  // By number.
  std::vector<bool> is_needed;
  // The first needed value that is computed in the same way from the same things. Only constants
  // and invariants are compared.
  std::vector<int> first_alike;

  // The invariants to keep. Each is the first of its kind.
  std::vector<int> kept;
  uint64_t digest = 0;

 private:
  void hash_leaves(const Trace& trace, ComputeConstant compute);
  void hash_results();
  void choose_invariants();

  std::vector<uint64_t> hashes_;
  std::vector<bool> varies_;
  int64_t weight_bytes_ = 0;
};

}  // namespace kestrel
