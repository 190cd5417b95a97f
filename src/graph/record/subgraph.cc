#include "graph/record/subgraph.h"

#include "graph/record/cost.h"

namespace kestrel {

int Subgraph::add(Value& value) {
  if (Node* node = meet(value)) add(*node);
  return value.number;
}

void Subgraph::add(Node& node) {
  for (const Node::Result& result : node.results()) {
    if (result.value != nullptr && contains(*result.value)) return;
  }
  struct Frame {
    Node* node;
    const Tensor* next;
  };
  std::vector<Frame> stack;
  for (Frame top{&node, node.inputs.data()};;) {
    if (top.next != top.node->inputs.data() + top.node->inputs.size()) {
      if (Node* source = meet(*top.next++->value)) {
        stack.push_back(std::exchange(top, {source, source->inputs.data()}));
      }
      continue;
    }
    append(*top.node);
    if (stack.empty()) return;
    top = stack.back();
    stack.pop_back();
  }
}

int64_t Subgraph::cycles() const {
  int64_t sum = 0;
  for (const Member& member : members) sum += cycles_of(*member.node);
  return sum;
}

bool Subgraph::contains(const Value& value) const {
  return value.number < std::ssize(values) && values[value.number] == &value;
}

Node* Subgraph::meet(Value& value) {
  if (contains(value)) return nullptr;
  Node* const node = value.is_symbolic() == is_symbolic ? value.node() : nullptr;
  if (node != nullptr && !node->entry.is_running) return node;
  meets_running |= node != nullptr;
  leaves.push_back(value.number = static_cast<int>(values.size()));
  values.push_back(&value);
  return nullptr;
}

void Subgraph::append(Node& node) {
  members.push_back({&node, static_cast<int>(values.size()), static_cast<int>(operands.size())});
  for (const Tensor& input : node.inputs) operands.push_back(input.value->number);
  for (const Node::Result& result : node.results()) {
    if (result.value != nullptr) result.value->number = static_cast<int>(values.size());
    values.push_back(result.value);
  }
}

void encode(Node& node, Key& key) {
  encode(node.op, key);
  key.add(node.inputs.size());
  for (const Tensor& input : node.inputs) key.add(input.shape);
  key.add(node.results().size());
  for (const Node::Result& result : node.results()) {
    key.add(static_cast<uint32_t>(result.dtype));
    key.add(result.shape);
  }
}

}  // namespace kestrel
