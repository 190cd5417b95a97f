// A recurrent cell over a whole sequence. See kestrel_recurrent.
#pragma once

#include "kernels/elementwise/table.h"
#include "kernels/kernel.h"

namespace kestrel {

// In the order of their codes in the C ABI.
enum class Cell : uint8_t { kPlain, kGru, kGruLateReset, kLstm };

constexpr int gates_of(Cell cell) { return cell == Cell::kPlain ? 1 : cell == Cell::kLstm ? 4 : 3; }
constexpr int states_of(Cell cell) { return cell == Cell::kLstm ? 2 : 1; }

struct RecurrentCell {
  Cell kind;
  bool reverse;
  std::array<ElementFunction, 3> functions;  // f, g and k
  float clip;
  float cell_clip;
};

struct RecurrenceSizes {
  int times;  // in the sequence
  int batch;
  int units;
  bool has_extra;
  bool has_lengths;
};

// Of the inputs, weights, state, extra and lengths. The results are the sequence and the state.
KernelPtr prepare_recurrence(const RecurrentCell& cell, const RecurrenceSizes& sizes);

}  // namespace kestrel
