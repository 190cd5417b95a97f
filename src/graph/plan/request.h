// What a plan is made for: some nodes, and what is to become of each value. A plan follows from
// this alone, apart from a few assumptions about the elements of the leaves.
#pragma once

#include "graph/record/body.h"

namespace kestrel {

struct Request {
  struct Role {
    bool is_root : 1 = false;        // the plan must compute it
    bool survives : 1 = false;       // it is stored if the plan computes it, and never overwritten
    bool is_known : 1 = false;       // a rule may look at its elements
    bool keeps_packing : 1 = false;  // its packed forms stay with it
  };

  // For pending nodes, none of which is running. A root is a value
  // - that nothing in the subgraph reads,
  // - or that a node outside it reads,
  // - or that is held, if it was skipped before, has siblings, or `store_held` is set.
  // So a value is computed at most twice.
  Request(const Subgraph& pending, bool store_held);
  // For those outputs of a body that the node which calls it still has.
  explicit Request(Node& call);

  // Two requests with the same key can share a plan.
  [[nodiscard]] Key key() const;

  const Subgraph& graph;
  std::vector<Role> roles;  // by number
  uint64_t body = 0;        // its serial, if the request is for one
};

// What a rule has seen of a leaf.
struct Assumption {
  enum class Kind : uint8_t { kScalar, kAllFinite };

  static Assumption about(const Subgraph& graph, int number, Kind kind);
  [[nodiscard]] bool holds_in(const Subgraph& graph) const {
    return about(graph, number, kind).bits == bits;
  }

  int number;
  Kind kind;
  uint32_t bits;  // of the one float32, or 1 if all are finite
};

}  // namespace kestrel
