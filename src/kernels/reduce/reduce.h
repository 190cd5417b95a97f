// Kernels that run along one axis. No size is 0, inputs are whole Buffers, and a dtype is float32
// or int32. Results do not depend on the number of threads.
#pragma once

#include "kernels/axis.h"
#include "runtime/dtype.h"

namespace kestrel {

// The sum, product, minimum or maximum. Writes [outer, inner].
void reduce_axis(kestrel_reduce_op op, DType dtype, AxisView axis, const void* x, void* out);

// The running sum or product.
void scan_axis(kestrel_reduce_op op, DType dtype, AxisView axis, bool exclusive, bool reverse,
               const void* x, void* out);

// The index of the first maximum, or minimum. Writes [outer, inner].
void find_extreme(DType dtype, AxisView axis, bool minimum, const void* x, int32_t* out);

void softmax_rows(int rows, int columns, const float* x, float* out);

// Sums the elements of the same row that are at most `radius` away.
void sum_neighbours(int rows, int columns, int radius, const float* x, float* out);

}  // namespace kestrel
