// The planner's own copy of the nodes of a request, which rules rewrite. Whatever a rule does to a
// vertex, its elements stay what they were.
#pragma once

#include <deque>
#include <forward_list>
#include <optional>
#include <span>

#include "graph/plan/request.h"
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

// One value, and the op that gives it. An op's later results are vertices that read its first.
struct Vertex {
  const Op* op;  // null for a leaf
  std::vector<Edge> inputs;
  Shape shape;  // of the op's result
  DType dtype;
  int count;
  int number;       // its place in the draft, which for a copy is that in the subgraph too
  int leaf = -1;    // its place among the leaves
  int member = -1;  // that of its node
  int result_count = 1;
  // The edges that read it, and one more if it is a root. At 0 it is dead.
  int uses = 0;

  // From its role in the request.
  bool survives = false;
  bool is_known = false;
  bool keeps_packing = false;
  // For the schedule.
  int visit = 0;
  int64_t peak_bytes = 0;
  // For the builder.
  int slot = -1;
  int growth = -1;  // for as long as that slot holds growing rows
  int packed = -1;  // the latest of its packed forms
  // For the labels: the op before any rule, and the list of vertices that its rewriting made dead.
  const Op* first_op = nullptr;
  const Vertex* absorbed = nullptr;
  const Vertex* next_absorbed = nullptr;

  [[nodiscard]] int64_t bytes() const { return int64_t{count} * size_of(dtype); }

  // The attributes, if the op is a T, and otherwise null.
  template <class T>
  [[nodiscard]] const T* as() const {
    return std::get_if<T>(op);
  }
};

class Draft {
 public:
  explicit Draft(const Request& request);

  // The copies come first, each after its inputs. References stay valid.
  std::deque<Vertex>& vertices() { return vertices_; }
  [[nodiscard]] std::span<Vertex* const> roots() const { return roots_; }

  // The only ways for a rule to look at elements, which are float32. A plan holds for other
  // elements only if these would answer the same. The first gives nothing unless the vertex is one
  // known number.
  std::optional<float> scalar_of(const Vertex& vertex);
  bool is_known_to_be_finite(const Vertex& vertex);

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
  Vertex* focus = nullptr;
  std::vector<Assumption> assumptions;

 private:
  Vertex& add_vertex(DType dtype, int count);
  void copy(const Subgraph::Member& member);
  void release(Vertex& vertex);

  const Subgraph& graph_;
  std::deque<Vertex> vertices_;
  std::vector<Vertex*> roots_;
  std::forward_list<Op> ops_;
  std::forward_list<Placement> placements_;
  std::vector<Vertex*> dying_;
  int visits_ = 0;
};

}  // namespace kestrel
