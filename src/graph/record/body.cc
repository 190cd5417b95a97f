#include "graph/record/body.h"

#include "graph/record/recording.h"

namespace kestrel {
namespace {

bool is_needed(const Subgraph::Member& member, const std::vector<bool>& needed,
               FunctionRef<bool(int)> is_given) {
  for (size_t i = 0; i < member.node->results().size(); ++i) {
    const int number = member.first_result + static_cast<int>(i);
    if (needed[number] && !is_given(number)) return true;
  }
  return false;
}

// Fills in the needed `values` that are not set, by copies of their nodes, and returns those.
std::vector<Node*> copy_nodes(const Subgraph& graph, const std::vector<bool>& needed,
                              std::vector<ValueRef>& values, bool is_symbolic) {
  std::vector<Node*> copies;
  std::vector<ValueRef> results;
  for (const Subgraph::Member& member : graph.members) {
    if (!is_needed(member, needed, [&](int number) { return !!values[number]; })) continue;
    Node& node = *member.node;
    std::vector<Tensor> inputs = node.inputs;
    for (size_t i = 0; i < inputs.size(); ++i)
      inputs[i].value = values[graph.operands_of(member)[i]];
    results.assign(node.results().size(), {});
    make_node(node.op, std::move(inputs), node.results(), is_symbolic, results.data());
    copies.push_back(results[0]->node());
    for (size_t i = 0; i < results.size(); ++i) {
      if (ValueRef& value = values[member.first_result + i]; !value) value = results[i];
    }
  }
  return copies;
}

}  // namespace

std::vector<bool> needed_values(const Subgraph& graph, std::span<const int> wanted,
                                FunctionRef<bool(int)> is_given) {
  std::vector<bool> needed(graph.values.size());
  for (const int number : wanted) needed[number] = true;
  for (auto member = graph.members.rbegin(); member != graph.members.rend(); ++member) {
    if (!is_needed(*member, needed, is_given)) continue;
    for (const int number : graph.operands_of(*member)) needed[number] = true;
  }
  return needed;
}

Body::Body(const Subgraph& source, std::vector<ValueRef> leaves, std::span<const int> wanted,
           std::vector<int>& used_leaves)
    : serial(recording.new_serial()) {
  const auto is_leaf = [&](int number) { return !!leaves[number]; };
  const std::vector<bool> needed = needed_values(source, wanted, is_leaf);
  for (int number = 0; number < std::ssize(leaves); ++number) {
    if (needed[number] && is_leaf(number) &&
        graph.add(*leaves[number]) == std::ssize(used_leaves)) {
      used_leaves.push_back(number);
    }
  }
  const std::vector<Node*> nodes = copy_nodes(source, needed, leaves, true);
  for (const int number : wanted) outputs.push_back(leaves[number]);
  // The results that nothing reads must be gone before the graph points at them.
  leaves.clear();
  for (Node* node : nodes) graph.add(*node);
  for (const ValueRef& output : outputs) output_numbers.push_back(output->number);
  cycles = graph.cycles();
}

std::vector<ValueRef> Body::record_nodes(std::span<const Tensor> inputs) const {
  std::vector<ValueRef> values(graph.values.size());
  for (size_t i = 0; i < inputs.size(); ++i) values[i] = inputs[i].value;
  copy_nodes(graph, std::vector(values.size(), true), values, false);
  std::vector<ValueRef> results;
  results.reserve(outputs.size());
  for (const int number : output_numbers) results.push_back(values[number]);
  return results;
}

}  // namespace kestrel
