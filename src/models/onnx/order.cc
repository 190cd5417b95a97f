#include "models/onnx/order.h"

#include <algorithm>
#include <map>

#include "models/onnx/schema.h"
#include "models/onnx/tensors.h"

namespace kestrel::models::onnx {
namespace {

// Deeper graphs are refused later.
constexpr int kDeepest = 33;

void each_read(const Message& node, int depth, FunctionRef<void(std::string_view)> visit) {
  for (const std::string_view name : node.texts(node_field::kInputs)) visit(name);
  if (depth == kDeepest) return;
  for (const Message& attribute : node.messages(node_field::kAttributes)) {
    const Message graph = attribute.message(attribute_field::kGraph);
    for (const Message& inner : graph.messages(graph_field::kNodes))
      each_read(inner, depth + 1, visit);
    for (const Message& output : graph.messages(graph_field::kOutputs))
      visit(output.text(info_field::kName));
  }
}

}  // namespace

Ints working_order(const std::vector<Message>& nodes) {
  const int count = static_cast<int>(nodes.size());
  std::map<std::string_view, int> makers;
  for (int place = 0; place < count; ++place) {
    for (const std::string_view name : nodes[place].texts(node_field::kOutputs)) {
      if (!name.empty()) makers.emplace(name, place);
    }
  }
  enum State : uint8_t { kNew, kOpen, kDone };
  std::vector<State> states(count);
  std::vector<int> stack;
  Ints order;
  for (int next = 0; next < count || !stack.empty();) {
    if (stack.empty()) stack.push_back(next++);
    const int place = stack.back();
    if (states[place] == kNew) {
      states[place] = kOpen;
      each_read(nodes[place], 0, [&](std::string_view name) {
        const auto maker = makers.find(name);
        if (maker != makers.end() && states[maker->second] == kNew) stack.push_back(maker->second);
      });
      continue;
    }
    if (states[place] == kOpen) order.push_back(place);
    states[place] = kDone;
    stack.pop_back();
  }
  return order;
}

std::vector<Message> nodes_for_numbers(const Message& graph) {
  std::vector<Message> nodes = graph.messages(graph_field::kNodes);
  // For each name that is read, whether any of its readers stays.
  std::map<std::string_view, int> stays;
  bool drops = false;
  for (const Message& info : graph.messages(graph_field::kOutputs))
    drops |= (stays[info.text(info_field::kName)] = oddity_of(info).empty() ? 1 : 0) == 0;
  if (!drops) return nodes;
  const Ints order = working_order(nodes);
  std::vector<Message> kept;
  for (int i = order.size() - 1; i >= 0; --i) {
    const Message& node = nodes[order[i]];
    int most = -1;
    for (const std::string_view name : node.texts(node_field::kOutputs)) {
      if (const auto found = stays.find(name); found != stays.end())
        most = std::max(most, found->second);
    }
    each_read(node, 0, [&](std::string_view name) { stays[name] |= most != 0 ? 1 : 0; });
    if (most != 0) kept.push_back(node);
  }
  std::ranges::reverse(kept);
  return kept;
}

}  // namespace kestrel::models::onnx
