// Kernels that run along one axis. No size is 0, inputs are whole Buffers, and a dtype is one that
// does arithmetic, and neither bool nor complex64. Results do not depend on the number of threads.
#pragma once

#include "kernels/axis.h"
#include "kernels/kernel.h"
#include "runtime/dtype.h"

namespace kestrel {

enum class Reduction : uint8_t { kSum, kProduct, kMinimum, kMaximum };

// Reduces an input of `shape` over the axes on which `target` has size 1. There is at least one. A
// product multiplies in order along each run of adjacent axes. Other reductions take the elements
// of a last axis in another order than those of other axes. With `as_rows` they take that order
// always.
KernelPtr prepare_reduction(Reduction reduction, DType dtype, Shape shape, const Shape& target,
                            bool as_rows);

// Sums the squares of each row of input 0, less that row's element of input 1 if it `has_centres`.
// The bits are those of the loose ops.
inline constexpr int kMostSquares = 1 << 19;
KernelPtr prepare_sum_of_squares(int rows, int columns, bool has_centres);

// A running sum or product.
struct Scan {
  Reduction reduction;
  bool exclusive;
  bool reverse;
};
void scan_axis(const Scan& scan, DType dtype, AxisView axis, const void* x, void* out);

// The index of the first maximum, or minimum. Writes [outer, inner].
void find_extreme(DType dtype, AxisView axis, bool minimum, const void* x, int32_t* out);

bool all_finite(const float* x, int count);

void softmax_rows(int rows, int columns, const float* x, float* out);

// Sums the elements of the same row that are at most `radius` away.
void sum_neighbours(int rows, int columns, int radius, const float* x, float* out);

}  // namespace kestrel
