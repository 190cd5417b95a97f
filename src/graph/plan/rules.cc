#include "graph/plan/rules.h"

#include <ranges>

#include "graph/plan/schedule.h"

namespace kestrel {
namespace {

using namespace rules;

constexpr auto kRules = std::to_array<Rule>({
    {"skip_dense_view", Stage::kLayout, skip_dense_view},
    {"move_ahead_of_transposition", Stage::kLayout, move_ahead_of_transposition},
    {"read_through_view", Stage::kLayout, read_through_view},
    {"pack_transposed_matrix", Stage::kLayout, pack_transposed_matrix},
    {"add_through_gather", Stage::kLayout, add_through_gather},
    {"pad_convolution", Stage::kLayout, pad_convolution},
    {"pad_max_pool", Stage::kLayout, pad_max_pool},
    {"join_prelu", Stage::kLayout, join_prelu},
    {"square_for_power", Stage::kLayout, square_for_power},
    {"sum_squares", Stage::kLayout, sum_squares},
    {"normalize_rows", Stage::kLayout, normalize_rows},
    {"extend_norm", Stage::kLayout, extend_norm},
    {"attend_in_bands", Stage::kLayout, attend_in_bands},
    {"attend_through_views", Stage::kLayout, attend_through_views},
    {"grow_in_place", Stage::kLayout, grow_in_place},
    {"turn_halves", Stage::kLayout, turn_halves},
    {"multiply_whole_sequence", Stage::kLayout, multiply_whole_sequence},
    {"fold_cast", Stage::kEpilogue, fold_cast},
    {"fold_requantization", Stage::kEpilogue, fold_requantization},
    {"fold_into_registers", Stage::kEpilogue, fold_into_registers},
    {"fold_tail", Stage::kEpilogue, fold_tail},
    {"run_row_by_row", Stage::kRegion, run_row_by_row},
    {"group_elementwise", Stage::kRegion, group_elementwise},
});

// The vertices that a rule adds get their turn before the one that it rewrote gets another.
void visit(Draft& draft, Vertex& vertex, Stage stage, FunctionRef<void(const Rule&)> report) {
  for (auto rule = kRules.begin(); rule != kRules.end() && vertex.uses > 0;) {
    const size_t first_new = draft.vertices().size();
    draft.focus = &vertex;
    if (rule->stage != stage || !rule->apply(draft, vertex)) {
      ++rule;
      continue;
    }
    report(*rule);
    for (size_t i = first_new, end = draft.vertices().size(); i < end; ++i) {
      visit(draft, draft.vertices()[i], stage, report);
    }
    rule = kRules.begin();
  }
}

}  // namespace

std::span<const Rule> all_rules() { return kRules; }

void apply_rules(Draft& draft, FunctionRef<void(const Rule&)> report) {
  std::vector<Vertex*> order = depth_first(draft);
  // Every rule needs two ops.
  if (order.size() < 2) return;
  for (Vertex* vertex : order) visit(draft, *vertex, Stage::kLayout, report);
  order = depth_first(draft);
  for (Vertex* vertex : order) visit(draft, *vertex, Stage::kEpilogue, report);
  for (Vertex* vertex : std::views::reverse(order)) visit(draft, *vertex, Stage::kRegion, report);
}

}  // namespace kestrel
