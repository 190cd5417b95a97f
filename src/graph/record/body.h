// The symbolic nodes that an op::Call stands for. A body never changes.
#pragma once

#include "graph/record/subgraph.h"

namespace kestrel {

struct Body {
  // Copies the nodes that lead to the `wanted` values of `source`, which are distinct results.
  // `leaves` has an entry for each of its values. Copying stops at those that are set, and
  // `used_leaves` gets the number of one such value for each leaf of the body.
  Body(const Subgraph& source, std::vector<ValueRef> leaves, std::span<const int> wanted,
       std::vector<int>& used_leaves);

  // Appends the nodes to the backlog one by one, in the place of a call with these inputs.
  [[nodiscard]] std::vector<ValueRef> record_nodes(std::span<const Tensor> inputs) const;

  uint64_t serial;
  // In recorded order, after the leaves. A leaf is a placeholder or a stored constant.
  Subgraph graph{true};
  std::vector<ValueRef> outputs;
  std::vector<int> output_numbers;
  int64_t cycles;

  // The entry of the plan cache that served the latest call, and what that call wanted.
  struct Served {
    uint64_t entry = 0;
    uint64_t wanted = 0;
  };
  mutable Served served;
};

// For each value of `graph`, whether it leads to one that is `wanted`. A value for which `is_given`
// holds needs none of its ancestors.
std::vector<bool> needed_values(const Subgraph& graph, std::span<const int> wanted,
                                FunctionRef<bool(int number)> is_given);

}  // namespace kestrel
