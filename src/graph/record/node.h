// An op with its inputs: how some pending values are to be computed. A node never changes: planning
// works on a Draft, so a run that fails, or that skips a value, leaves the graph as it was.
//
// The nodes of a trace or of a compiled function are symbolic. They are never computed themselves,
// and so are not in the backlog.
#pragma once

#include <vector>

#include "graph/record/backlog.h"
#include "graph/record/op.h"
#include "graph/record/value.h"

namespace kestrel {

// Its pending results own it together.
struct Node {
  struct Result {
    DType dtype;
    Shape shape;
    Value* value = nullptr;  // null once it is stored or gone
  };

  Node(Op&& op, std::vector<Tensor>&& inputs, std::span<const Result> results, bool is_symbolic);
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  ~Node();

  [[nodiscard]] std::span<Result> results() {
    return several.empty() ? std::span(&only, 1) : std::span(several);
  }

  Backlog::Entry entry{};
  const bool is_symbolic;
  const std::vector<Tensor> inputs;
  // Most nodes have one result, which then costs no allocation.
  std::vector<Result> several;
  Result only;
  const Op op;
};

// Makes a node, and writes a value for each result to `out`.
void make_node(Op op, std::vector<Tensor> inputs, std::span<const Node::Result> results,
               bool is_symbolic, ValueRef* out);

}  // namespace kestrel
