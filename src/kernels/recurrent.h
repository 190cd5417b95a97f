// A recurrent cell over a whole sequence. See kestrel_recurrent.
#pragma once

#include "kernels/elementwise/functions.h"
#include "kernels/kernel.h"

namespace kestrel {

// In the order of their codes in the C ABI.
enum class Cell : uint8_t { kPlain, kGru, kGruLateReset, kLstm };

constexpr int gates_of(Cell cell) { return cell == Cell::kPlain ? 1 : cell == Cell::kLstm ? 4 : 3; }
constexpr int states_of(Cell cell) { return cell == Cell::kLstm ? 2 : 1; }

struct Recurrence {
  Cell cell;
  int steps;
  int batch;
  int units;
  bool reverse;
  bool has_extra;
  bool has_lengths;
  ElementLoop f;
  ElementLoop g;
  ElementLoop k;
  float clip;
  float cell_clip;
};

// Of the inputs, weights, state, extra and lengths. The result is the sequence and then the state.
KernelPtr prepare_recurrence(const Recurrence& recurrence);

}  // namespace kestrel
