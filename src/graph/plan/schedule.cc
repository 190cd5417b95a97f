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

// The input of an op that reads just one computed value. Null too if it could take the place of a
// leaf, for which it must wait until the leaf's other readers have run.
Vertex* only_computed_input(const Vertex& vertex) {
  Vertex* found = nullptr;
  for (const Edge& edge : vertex.inputs) {
    if (edge.source->op == nullptr && edge.source->survives) continue;
    if (edge.source->op == nullptr || found != nullptr) return nullptr;
    found = edge.source;
  }
  return found;
}

// A root has its own memory from the start of a run. So a branch that leads from a shared value to
// a root alone runs right after that value, which then need not wait in the arena until the end.
// A branch that needs more room on the way than that value stays where it is.
void advance_branches(std::vector<Vertex*>& order, size_t vertex_count) {
  std::vector<int> places(vertex_count);
  for (int place = 0; place < std::ssize(order); ++place) places[order[place]->number] = place;
  for (Vertex* root : order) {
    if (!root->survives) continue;
    int64_t most_bytes = 0;
    Vertex* fork = only_computed_input(*root);
    for (; fork != nullptr && fork->uses == 1; fork = only_computed_input(*fork)) {
      most_bytes = std::max(most_bytes, fork->bytes());
    }
    if (fork == nullptr || most_bytes > fork->bytes()) continue;
    for (const Vertex* vertex = root; vertex != fork; vertex = only_computed_input(*vertex)) {
      places[vertex->number] = places[fork->number];
    }
  }
  std::ranges::stable_sort(order, {}, [&](const Vertex* vertex) { return places[vertex->number]; });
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
  if (draft.roots().size() > 1) advance_branches(order, draft.vertices().size());
  return order;
}

}  // namespace kestrel
