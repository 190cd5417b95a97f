// The planner's own copy of some pending nodes, which rules rewrite. Whatever a rule does to a
// vertex, its elements stay what they were.
#pragma once

#include <deque>
#include <forward_list>
#include <span>

#include "graph/node.h"
#include "kernels/copy.h"

namespace kestrel {

struct Vertex;

// How one vertex reads another.
struct Edge {
  Vertex* source;
  Shape shape;
  // Null if it reads all elements in order. Only a view, pad, concat or scatter reads otherwise.
  const Placement* placement = nullptr;

  [[nodiscard]] Placement strided() const {
    return placement != nullptr ? *placement : Placement{0, dense_strides(shape)};
  }
};

struct Vertex {
  const Op* op;  // null if its elements are given
  std::vector<Edge> inputs;
  Shape shape;  // of the op's result
  DType dtype;
  int count;
  Value* origin = nullptr;  // null if a rule made it, or if it differs between runs
  // The edges that read it, and one more if it is a root. At 0 it is dead.
  int uses = 0;

  // For the schedule.
  int visit = 0;
  int64_t peak_bytes = 0;
  // For the evaluation.
  bool survives = false;
  int slot = -1;
  // For the profile: the op before any rule, and the vertex whose rewriting made this one dead.
  const Op* first_op = nullptr;
  const Vertex* absorber = nullptr;

  [[nodiscard]] int64_t bytes() const { return int64_t{count} * size_of(dtype); }
  // Whether a rule may look at the elements of `origin`.
  [[nodiscard]] bool is_known() const { return op == nullptr && origin != nullptr; }

  // The attributes, if the op is a T, and otherwise null.
  template <class T>
  [[nodiscard]] const T* as() const {
    return std::get_if<T>(op);
  }
};

class Draft {
 public:
  Draft() = default;
  // Copies the pending `values` and their ancestors. A root is a vertex that must be stored:
  // - one that nothing in the draft reads,
  // - one that a node outside the draft reads,
  // - one that is held, if it was skipped before or `store_held` is set.
  // So a value is computed at most twice.
  Draft(std::span<Value* const> values, bool store_held);

  // The copies come first, each after its inputs. References stay valid.
  std::deque<Vertex>& vertices() { return vertices_; }
  [[nodiscard]] std::span<Vertex* const> roots() const { return roots_; }
  Vertex& vertex_of(const Value& value) { return vertices_[value.draft_index]; }

  // A vertex whose elements are given, and must stay. `stored` is their value, if that is known.
  Vertex& add_given(DType dtype, int count, Value* stored);
  void add_root(Vertex& vertex);

  // A new vertex, which some rewrite must go on to read.
  Edge add(DType dtype, const Shape& shape, Op op, std::vector<Edge> inputs);
  // Gives `vertex` another way to its elements.
  void rewrite(Vertex& vertex, const Shape& shape, Op op, std::vector<Edge> inputs);
  void redirect(Edge& edge, const Edge& to);
  // A copy that lasts as long as the draft.
  const Placement* keep(const Placement& placement) {
    return &placements_.emplace_front(placement);
  }

  // A number that no vertex has as its `visit`.
  int new_visit() { return ++visits_; }

  // The vertex that a rule is looking at.
  const Vertex* focus = nullptr;

 private:
  [[nodiscard]] bool contains(const Value& value) const;
  void copy(Value& value);
  void release(Vertex& vertex);

  std::deque<Vertex> vertices_;
  std::vector<Vertex*> roots_;
  std::forward_list<Op> ops_;
  std::forward_list<Placement> placements_;
  std::vector<Vertex*> dying_;
  int visits_ = 0;
};

}  // namespace kestrel
