#include "graph/plan/schedule.h"

#include <algorithm>

namespace kestrel {
namespace {

// What computing a vertex needs beyond what it leaves behind.
int64_t excess_of(const Vertex* vertex) { return vertex->peak_bytes - vertex->bytes(); }

// Appends the inputs that must be computed, such that the last should be computed first.
void append_inputs(const Vertex& vertex, std::vector<Vertex*>& list) {
  const auto first = std::ssize(list);
  for (auto edge = vertex.inputs.rbegin(); edge != vertex.inputs.rend(); ++edge) {
    if (edge->source->op != nullptr) list.push_back(edge->source);
  }
  // Only the first place matters much, and a concat may have very many inputs.
  const auto added = std::span(list).subspan(first);
  if (added.size() < 2) return;
  std::iter_swap(added.rbegin(),
                 std::ranges::max_element(added.rbegin(), added.rend(), {}, excess_of));
}

}  // namespace

std::vector<Vertex*> depth_first(Draft& draft) {
  const int opened = draft.new_visit();
  const int finished = draft.new_visit();
  std::vector<Vertex*> order;
  order.reserve(draft.vertices().size());
  std::vector<Vertex*> stack(draft.roots().rbegin(), draft.roots().rend());
  while (!stack.empty()) {
    Vertex& top = *stack.back();
    if (top.visit < opened) {
      top.visit = opened;
      append_inputs(top, stack);
      continue;
    }
    if (std::exchange(top.visit, finished) == opened) order.push_back(&top);
    stack.pop_back();
  }
  return order;
}

// The peaks are Sethi and Ullman's numbers, in bytes. They are exact for a tree.
std::vector<Vertex*> schedule(Draft& draft) {
  std::vector<Vertex*> inputs;
  bool has_choice = false;
  std::vector<Vertex*> order = depth_first(draft);
  for (Vertex* vertex : order) {
    inputs.clear();
    append_inputs(*vertex, inputs);
    has_choice |= inputs.size() > 1;
    int64_t waiting = 0;
    for (auto input = inputs.rbegin(); input != inputs.rend(); ++input) {
      vertex->peak_bytes = std::max(vertex->peak_bytes, waiting + (*input)->peak_bytes);
      waiting += (*input)->bytes();
    }
    vertex->peak_bytes = std::max(vertex->peak_bytes, waiting + vertex->bytes());
  }
  if (has_choice) order = depth_first(draft);
  return order;
}

}  // namespace kestrel
