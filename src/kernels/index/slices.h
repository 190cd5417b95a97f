// Kernels that move slices by their indices, which are checked unless it says otherwise. No output
// is empty.
#pragma once

#include <span>

#include "kernels/axis.h"

namespace kestrel {

struct Extent {
  int lowest;
  int highest;
};

// With no indices, `lowest` is above `highest`.
Extent extent_of(std::span<const int32_t> indices);

// Numbers, in row-major order, the slices of `shape` that the `count` rows of `indices` address.
// Stops at the first row that is out of range, and returns how many came before it. With
// `numbers` null, it only looks for that row.
int number_slices(const Shape& shape, const int32_t* indices, int count, int32_t* numbers);

// Writes [outer, count, inner], where `inner` counts bytes. `indices` is [batches, count], and the
// batches share `outer` equally.
void gather_slices(AxisView axis, const void* x, const int32_t* indices, int batches, int count,
                   void* out);

// Puts slice i of `updates` at slice `indices[i]` of `out`, in order.
void put_slices(std::span<const int32_t> indices, int slice_bytes, const void* updates, void* out);

}  // namespace kestrel
