#include "graph/plan/draft.h"

#include <bit>

namespace kestrel {
namespace {

[[clang::no_destroy]] constinit const Op kLaterResult = op::LaterResult{};

}  // namespace

Draft::Draft(const Request& request) : graph_(request.graph) {
  auto member = graph_.members.begin();
  for (int leaf = 0; vertices_.size() < graph_.values.size();) {
    if (member != graph_.members.end() && member->first_result == std::ssize(vertices_)) {
      copy(*member++);
    } else {
      const Value& value = *graph_.values[vertices_.size()];
      add_vertex(value.dtype(), value.count()).leaf = leaf++;
    }
  }
  for (Vertex& vertex : vertices_) {
    const Request::Role role = request.roles[vertex.number];
    vertex.survives = role.survives;
    vertex.is_known = role.is_known;
    vertex.keeps_packing = role.keeps_packing;
    if (!role.is_root) continue;
    roots_.push_back(&vertex);
    ++vertex.uses;
  }
  // A vertex counts as a reader only if it leads to a root.
  for (auto vertex = vertices_.rbegin(); vertex != vertices_.rend(); ++vertex) {
    for (const Edge& edge : vertex->inputs) edge.source->uses += vertex->uses > 0 ? 1 : 0;
  }
}

Vertex& Draft::add_vertex(DType dtype, int count) {
  Vertex& vertex = vertices_.emplace_back();
  vertex.dtype = dtype;
  vertex.count = count;
  vertex.number = static_cast<int>(vertices_.size()) - 1;
  return vertex;
}

void Draft::copy(const Subgraph::Member& member) {
  Node& node = *member.node;
  for (const Node::Result& result : node.results()) {
    Vertex& vertex = add_vertex(result.dtype, result.shape.product());
    vertex.shape = result.shape;
    vertex.member = static_cast<int>(&member - graph_.members.data());
    if (vertex.number > member.first_result) {
      vertex.op = vertex.first_op = &kLaterResult;
      vertex.inputs.push_back({&vertices_[member.first_result], node.only.shape});
      continue;
    }
    vertex.op = vertex.first_op = &node.op;
    vertex.result_count = static_cast<int>(node.results().size());
    vertex.inputs.reserve(node.inputs.size());
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      vertex.inputs.push_back({&vertices_[graph_.operands_of(member)[i]], node.inputs[i].shape});
    }
  }
}

std::optional<float> Draft::scalar_of(const Vertex& vertex) {
  if (!vertex.is_known || vertex.count != 1) return std::nullopt;
  assumptions.push_back(Assumption::about(graph_, vertex.number, Assumption::Kind::kScalar));
  return std::bit_cast<float>(assumptions.back().bits);
}

bool Draft::is_known_to_be_finite(const Vertex& vertex) {
  if (!vertex.is_known) return false;
  assumptions.push_back(Assumption::about(graph_, vertex.number, Assumption::Kind::kAllFinite));
  return assumptions.back().bits != 0;
}

Edge Draft::add(DType dtype, const Shape& shape, Op op, std::vector<Edge> inputs) {
  Vertex& vertex = add_vertex(dtype, shape.product());
  rewrite(vertex, shape, std::move(op), std::move(inputs));
  vertex.first_op = vertex.op;
  return {&vertex, shape};
}

void Draft::rewrite(Vertex& vertex, const Shape& shape, Op op, std::vector<Edge> inputs) {
  vertex.op = &ops_.emplace_front(std::move(op));
  vertex.shape = shape;
  vertex.inputs.swap(inputs);
  for (const Edge& edge : vertex.inputs) ++edge.source->uses;
  for (const Edge& edge : inputs) release(*edge.source);
}

void Draft::redirect(Edge& edge, const Edge& to) {
  ++to.source->uses;
  release(*std::exchange(edge, to).source);
}

void Draft::release(Vertex& vertex) {
  if (--vertex.uses == 0) dying_.push_back(&vertex);
  while (!dying_.empty()) {
    Vertex& dead = *dying_.back();
    if (dead.op != nullptr) dead.next_absorbed = std::exchange(focus->absorbed, &dead);
    dying_.pop_back();
    for (const Edge& edge : dead.inputs) {
      if (--edge.source->uses == 0) dying_.push_back(edge.source);
    }
  }
}

}  // namespace kestrel
