// Fusion. A rule looks at one vertex, and returns whether it rewrote it. rules.cc lists them.
#pragma once

#include <span>

#include "graph/plan/draft.h"

namespace kestrel {

// Each stage goes over the whole draft before the next begins.
enum class Stage : uint8_t {
  kLayout,    // copies are dropped; from the inputs to the roots
  kEpilogue,  // products take on the ops after them; from the inputs to the roots
  kRegion,    // several passes over memory become one; from the roots back
};

struct Rule {
  const char* name;
  Stage stage;
  bool (*apply)(Draft& draft, Vertex& vertex);
};

std::span<const Rule> all_rules();

// At each vertex, the first rule of the stage that applies is applied, until none does. `report`
// is told of each.
void apply_rules(Draft& draft, FunctionRef<void(const Rule&)> report = [](const Rule&) {});

namespace rules {

// rules/views.cc
bool skip_dense_view(Draft& draft, Vertex& vertex);
bool move_ahead_of_transposition(Draft& draft, Vertex& vertex);
bool read_through_view(Draft& draft, Vertex& vertex);
bool pack_transposed_matrix(Draft& draft, Vertex& vertex);
bool add_through_gather(Draft& draft, Vertex& vertex);

// rules/pads.cc
bool pad_convolution(Draft& draft, Vertex& vertex);
bool pad_max_pool(Draft& draft, Vertex& vertex);

// rules/activations.cc
bool join_prelu(Draft& draft, Vertex& vertex);

// rules/sequences.cc
bool square_for_power(Draft& draft, Vertex& vertex);
bool sum_squares(Draft& draft, Vertex& vertex);
bool normalize_rows(Draft& draft, Vertex& vertex);
bool extend_norm(Draft& draft, Vertex& vertex);
bool multiply_whole_sequence(Draft& draft, Vertex& vertex);

// rules/attention.cc
bool attend_in_bands(Draft& draft, Vertex& vertex);
bool attend_through_views(Draft& draft, Vertex& vertex);
bool grow_in_place(Draft& draft, Vertex& vertex);
bool turn_halves(Draft& draft, Vertex& vertex);

// rules/epilogue.cc
bool fold_cast(Draft& draft, Vertex& vertex);
bool fold_requantization(Draft& draft, Vertex& vertex);
bool fold_into_registers(Draft& draft, Vertex& vertex);

// rules/tails.cc
bool fold_tail(Draft& draft, Vertex& vertex);

// rules/regions.cc
bool run_row_by_row(Draft& draft, Vertex& vertex);
bool group_elementwise(Draft& draft, Vertex& vertex);

}  // namespace rules
}  // namespace kestrel
