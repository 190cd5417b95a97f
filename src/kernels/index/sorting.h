// Kernels that order and search float32 or int32 elements. No output is empty.
#pragma once

#include <vector>

#include "runtime/dtype.h"

namespace kestrel {

// The indices of the `k` largest elements of each row.
void top_indices(DType dtype, int rows, int columns, int k, const void* x, int32_t* out);

// `sorted` is [rows, columns], and `values` and `out` are [rows, count].
void search_rows(DType dtype, int rows, int columns, int count, bool right, const void* sorted,
                 const void* values, int32_t* out);

// Numbers the distinct rows as they first appear, and returns where that is.
std::vector<int32_t> number_rows(DType dtype, int rows, int columns, const void* x,
                                 int32_t* numbers);

// Draws `count` indices for each row of `weights`.
void draw_indices(int rows, int columns, int count, uint64_t seed, const float* weights,
                  int32_t* out);

}  // namespace kestrel
