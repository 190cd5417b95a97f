#pragma once

#include "graph/record/value.h"
#include "kernels/index/check.h"
#include "kernels/reduce/reduce.h"

namespace kestrel {

// The integers of `indices` as int32, for the op to use in their place. Stored ones are checked at
// once. Others are checked by the plan that computes them, which fails the readers of all that
// follows from them.
[[nodiscard]] Tensor checked_indices(const Tensor& indices, const IndexBounds& bounds);
// For indices into an axis of `size`. `op` is for the message.
[[nodiscard]] Tensor checked_indices(const Tensor& indices, int size, const char* op);

// kestrel_gather, for valid arguments.
Tensor gather(const Tensor& x, const Tensor& indices, int axis, int batch_axes);

// Puts each slice of `updates` at its valid number in `base`, or combines it with what is there.
Tensor scatter(const Tensor& base, const Tensor& numbers, const Tensor& updates, bool combines,
               Reduction reduction = Reduction::kSum);

// Whether its rows are held in just the form in which products read them.
bool is_packed_table(const Tensor& x);

}  // namespace kestrel
