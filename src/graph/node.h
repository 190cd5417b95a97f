// How a pending value is to be computed. A node never changes: planning works on a Draft, so a run
// that fails, or that skips a value, leaves the graph as it was.
#pragma once

#include <vector>

#include "graph/backlog.h"
#include "graph/op.h"
#include "graph/value.h"

namespace kestrel {

struct Node {
  Op op;
  std::vector<Tensor> inputs;
  Shape shape;  // of the result
  Backlog::Entry entry{};
};

}  // namespace kestrel
