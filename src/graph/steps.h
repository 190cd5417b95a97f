// From a draft to the steps of a plan.
#pragma once

#include <optional>

#include "graph/draft.h"
#include "graph/plan.h"

namespace kestrel {

// What the owner of the plan has yet to see to. Each vertex named here has its `slot`.
struct Steps {
  struct NewPacking {
    const Vertex* weights;
    Packing packing;
    int slot;
  };
  // A given vertex that does not survive, and whose place an elementwise op takes.
  struct Overwrite {
    const Vertex* given;
    int step;
  };

  std::vector<const Vertex*> given;      // their slots are borrowed, and ascend
  std::vector<const Vertex*> survivors;  // those that the plan computes
  std::vector<NewPacking> packings;      // those that the plan makes
  std::vector<Overwrite> overwrites;
};

// The slot that already holds a given vertex in a packed form, if there is one.
using FindPacked = FunctionRef<std::optional<int>(const Vertex& weights, const Packing& packing)>;

// Orders and prepares the live ops of a rewritten draft. Throws std::bad_alloc as soon as the
// kernels hold more than `room` bytes.
Steps add_steps(Draft& draft, Plan& plan, int64_t room, FindPacked find_packed);

}  // namespace kestrel
