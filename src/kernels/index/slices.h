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

// Writes [outer, count, inner], where `inner` counts bytes. `indices` is [batches, count], and the
// batches share `outer` equally.
void gather_slices(AxisView axis, const void* x, const int32_t* indices, int batches, int count,
                   void* out);

// Puts slice i of `updates` at slice `indices[i]` of `out`, in order.
void put_slices(std::span<const int32_t> indices, int slice_bytes, const void* updates, void* out);

// As put_slices, but adds float32 or int32 elements, and skips indices outside [0, limit).
// Unless `picks` is null, slice `picks[i]` of `updates` stands for slice i.
void add_slices(DType dtype, std::span<const int32_t> indices, int limit, int slice_size,
                const void* updates, const int32_t* picks, void* out);

}  // namespace kestrel
