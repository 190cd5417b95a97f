// Kernels that add slices up by their indices. No output is empty.
#pragma once

#include "kernels/kernel.h"

namespace kestrel {

// Adds slice i of the float32 or int32 updates to slice `indices[i]` of the result, in order, and
// skips indices outside [0, limit). A float sum stays accurate however many slices have one index.
class SliceAdder {
 public:
  // For `count` indices, and slices of `size` elements.
  SliceAdder(DType dtype, int count, int limit, int size, Scratch& scratch);

  // Unless `picks` is null, slice `picks[i]` of `updates` stands for slice i.
  void add(const Operands& io, const int32_t* indices, const void* updates, const int32_t* picks,
           void* out) const;

 private:
  [[nodiscard]] bool has_long_sums() const;

  DType dtype_;
  int count_;
  int limit_;
  int size_;
  ScratchArray<uint32_t> tallies_;
  ScratchArray<double> totals_;
};

// Of `rows` rows of `length` int32 values that are not negative, and their weights if `weighted`.
// Writes `size` bins of `dtype` for each row.
KernelPtr prepare_bincount(DType dtype, int rows, int length, int size, bool weighted);

}  // namespace kestrel
