// An RMS norm or a layer norm, which reads each row from memory once.
#pragma once

#include "kernels/elementwise/formula.h"
#include "kernels/kernel.h"

namespace kestrel {

// Its float32 inputs are the rows, and then those of these that it has: a centre for each row, and
// a gain and a shift for each column. The bits are those of the loose ops.
struct Norm {
  static constexpr const char* kName = "norm";

  // From the sum of a centred row's squares to its factor, or its divisor. It can be a Tail.
  Formula of_sum;
  bool divides;
  bool has_centres;
  bool has_gains = false;
  bool has_shifts = false;
};

KernelPtr prepare_norm(const Norm& norm, int rows, int columns);

// Of a row of at most kMostSquares, on the calling thread.
float sum_of_squares(const float* x, int columns, float centre);

}  // namespace kestrel
