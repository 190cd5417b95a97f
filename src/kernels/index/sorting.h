// Kernels that order and search elements of a dtype that does arithmetic. No output is empty.
#pragma once

#include <vector>

#include "kernels/kernel.h"
#include "runtime/dtype.h"

namespace kestrel {

// The indices of the `k` largest elements of each row.
KernelPtr prepare_top_indices(DType dtype, int rows, int columns, int k);

// Of float32 or int32. `sorted` is [rows, columns], and `values` and `out` are [rows, count].
void search_rows(DType dtype, int rows, int columns, int count, bool right, const void* sorted,
                 const void* values, int32_t* out);

// Numbers the distinct rows as they first appear, and returns where that is.
std::vector<int32_t> number_rows(DType dtype, int rows, int columns, const void* x,
                                 int32_t* numbers);

// Draws `count` indices for each row of float32 weights.
KernelPtr prepare_draws(int rows, int columns, int count, uint64_t seed);

}  // namespace kestrel
