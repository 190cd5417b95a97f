#include "graph/record/node.h"

#include "graph/record/recording.h"

namespace kestrel {

Node::Node(Op&& op, std::vector<Tensor>&& inputs, std::span<const Result> results, bool is_symbolic)
    : is_symbolic(is_symbolic), inputs(std::move(inputs)), only(results[0]), op(std::move(op)) {
  if (results.size() > 1) several.assign(results.begin(), results.end());
  for (Result& result : this->results()) result.value = nullptr;
  for (const Tensor& input : this->inputs) input.value->add_consumers(1);
  if (!is_symbolic) recording.backlog.append(*this, recording.meter.count_op(only.shape.product()));
}

Node::~Node() {
  for (const Tensor& input : inputs) input.value->add_consumers(-1);
  if (!is_symbolic) recording.backlog.remove(*this);
}

void make_node(Op op, std::vector<Tensor> inputs, std::span<const Node::Result> results,
               bool is_symbolic, ValueRef* out) {
  const auto node = std::make_shared<Node>(std::move(op), std::move(inputs), results, is_symbolic);
  for (int i = 0; i < std::ssize(results); ++i) out[i] = Value::result_of(node, i);
}

}  // namespace kestrel
