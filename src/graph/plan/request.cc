#include "graph/plan/request.h"

#include "runtime/parallel.h"

namespace kestrel {

Request::Request(const Subgraph& pending, bool store_held)
    : graph(pending), roles(pending.values.size()) {
  std::vector<int> uses(roles.size());
  for (const int number : graph.operands) ++uses[number];
  for (const int number : graph.leaves) {
    const Value& value = *graph.values[number];
    const bool survives = value.consumers() > uses[number] || value.held();
    roles[number] = {false, survives, true, survives || value.has_packed_form()};
  }
  for (const auto& [node, first_result, first_operand] : graph.members) {
    const int count = static_cast<int>(node->results().size());
    const Backlog::State state = node->entry.state;
    const bool stores_held = store_held || count > 1 || node->entry.is_output ||
                             state == Backlog::State::kSkipped || state == Backlog::State::kFailed;
    for (int number = first_result; number < first_result + count; ++number) {
      const Value* value = graph.values[number];
      if (value == nullptr) continue;
      const bool is_read_outside = value->consumers() > uses[number];
      roles[number] = {uses[number] == 0 || is_read_outside || (value->held() && stores_held),
                       is_read_outside || value->held()};
    }
  }
}

Request::Request(Node& call)
    : graph(std::get_if<op::Call>(&call.op)->body->graph), roles(graph.values.size()) {
  const Body& called = *std::get_if<op::Call>(&call.op)->body;
  body = called.serial;
  for (const int number : graph.leaves) {
    roles[number] = {false, true, graph.values[number]->is_stored(), true};
  }
  for (size_t i = 0; i < called.outputs.size(); ++i) {
    if (call.results()[i].value != nullptr) roles[called.output_numbers[i]] = {true, true};
  }
}

Key Request::key() const {
  Key key;
  key.reserve(static_cast<int>(32 * graph.members.size() + 4 * graph.values.size() + 24));
  key.add(thread_count());
  key.add(roles.size());
  for (size_t number = 0; number < roles.size(); ++number) {
    const auto [is_root, survives, is_known, keeps_packing] = roles[number];
    key.add(is_root | survives << 1 | is_known << 2 | keeps_packing << 3 |
            (graph.values[number] != nullptr) << 4);
  }
  key.add(graph.leaves.size());
  for (const int number : graph.leaves) {
    const Value& leaf = *graph.values[number];
    key.add(number << 4 | static_cast<int>(leaf.dtype()));
    key.add(leaf.count());
  }
  static_assert(kDTypeCount <= 1 << 4);
  for (const Subgraph::Member& member : graph.members) encode(*member.node, key);
  for (const int number : graph.operands) key.add(number);
  return key;
}

Assumption Assumption::about(const Subgraph& graph, int number, Kind kind) {
  Value& leaf = *graph.values[number];
  if (kind == Kind::kScalar) return {number, kind, *leaf.data<uint32_t>()};
  return {number, kind, leaf.is_known_to_be_finite() ? 1U : 0U};
}

}  // namespace kestrel
