// The one plain path for int64, uint64 and float64: loops over single elements, with no vectors.
// Narrower dtypes are widened to float32, int32 or these when an op is recorded. No size is 0.
#pragma once

#include "kernels/gemm/matmul.h"
#include "kernels/reduce/reduce.h"

namespace kestrel {

// The loop that combines two elements.
ElementLoop combiner_of(Reduction reduction, DType dtype);

// Takes the elements along the axis in order, and writes [outer, inner].
void reduce_plainly(ElementLoop combine, AxisView axis, const uint64_t* x, uint64_t* out);

void scan_plainly(const Scan& scan, DType dtype, AxisView axis, const uint64_t* x, uint64_t* out);

// Combines slice i of `updates` into slice `indices[i]` of `out`, in order, and skips indices
// outside [0, limit).
void scatter_plainly(ElementLoop combine, std::span<const int32_t> indices, int limit, int size,
                     const uint64_t* updates, uint64_t* out);

KernelPtr prepare_plain_matmul(const Matmul& product, DType dtype);

}  // namespace kestrel
