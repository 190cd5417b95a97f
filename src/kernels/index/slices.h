// Kernels that move slices by their indices, which are checked. No output is empty.
#pragma once

#include <span>

#include "kernels/axis.h"

namespace kestrel {

// Numbers, in row-major order, the slices of `shape` that the `count` rows of `indices` address.
void number_slices(const Shape& shape, const int32_t* indices, int count, int32_t* numbers);

// Writes [outer, count, inner], where `inner` counts bytes. `indices` is [batches, count], and the
// batches share `outer` equally.
void gather_slices(AxisView axis, const void* x, const int32_t* indices, int batches, int count,
                   void* out);

// Puts slice i of `updates` at slice `indices[i]` of `out`, in order.
void put_slices(std::span<const int32_t> indices, int slice_bytes, const void* updates, void* out);

}  // namespace kestrel
