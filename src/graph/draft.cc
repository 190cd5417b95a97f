#include "graph/draft.h"

namespace kestrel {

Draft::Draft(std::span<Value* const> values, bool store_held) {
  struct Frame {
    Value* value;
    size_t next_input;
  };
  std::vector<Frame> stack;
  for (Value* value : values) {
    if (!contains(*value)) stack.push_back({value, 0});
    while (!stack.empty()) {
      Frame& top = stack.back();
      const std::vector<Tensor>& inputs = top.value->node()->inputs;
      if (top.next_input == inputs.size()) {
        copy(*top.value);
        stack.pop_back();
      } else if (Value& input = *inputs[top.next_input++].value; !contains(input)) {
        input.node() != nullptr ? stack.push_back({&input, 0}) : copy(input);
      }
    }
  }
  for (Vertex& vertex : vertices_) {
    const Value& value = *vertex.origin;
    const bool read_outside = value.consumers() > vertex.uses;
    vertex.survives = read_outside || value.held();
    if (vertex.op == nullptr) continue;
    const Backlog::State state = value.node()->entry.state;
    const bool was_skipped = state == Backlog::State::kSkipped || state == Backlog::State::kFailed;
    if (vertex.uses == 0 || read_outside || (value.held() && (was_skipped || store_held))) {
      add_root(vertex);
    }
  }
}

bool Draft::contains(const Value& value) const {
  return value.draft_index < std::ssize(vertices_) && vertices_[value.draft_index].origin == &value;
}

void Draft::copy(Value& value) {
  value.require_intact();
  value.draft_index = static_cast<int>(vertices_.size());
  Vertex& vertex = vertices_.emplace_back();
  vertex.dtype = value.dtype();
  vertex.count = value.count();
  vertex.origin = &value;
  const Node* node = value.node();
  if (node == nullptr) return;
  vertex.op = vertex.first_op = &node->op;
  vertex.shape = node->shape;
  vertex.inputs.reserve(node->inputs.size());
  for (const Tensor& input : node->inputs) {
    Vertex& source = vertex_of(*input.value);
    ++source.uses;
    vertex.inputs.push_back({&source, input.shape});
  }
}

Vertex& Draft::add_given(DType dtype, int count, Value* stored) {
  Vertex& vertex = vertices_.emplace_back();
  vertex.dtype = dtype;
  vertex.count = count;
  vertex.origin = stored;
  vertex.survives = true;
  return vertex;
}

void Draft::add_root(Vertex& vertex) {
  roots_.push_back(&vertex);
  ++vertex.uses;
}

Edge Draft::add(DType dtype, const Shape& shape, Op op, std::vector<Edge> inputs) {
  Vertex& vertex = vertices_.emplace_back();
  vertex.dtype = dtype;
  vertex.count = shape.product();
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
    dead.absorber = focus;
    dying_.pop_back();
    for (const Edge& edge : dead.inputs) {
      if (--edge.source->uses == 0) dying_.push_back(edge.source);
    }
  }
}

}  // namespace kestrel
