// Kernels for indices that each address one element, along one axis.
#pragma once

#include <span>

#include "kernels/reduce/reduce.h"

namespace kestrel {

// Writes the place in a tensor of `shape` of each of the valid `indices`, which have `picked`.
void number_elements(const Shape& shape, const Shape& picked, int axis, const int32_t* indices,
                     int32_t* numbers);

// Combines update i into `out[numbers[i]]`, in order, by any reduction but the sum.
// Both are float32, or both int32.
void combine_elements(Reduction reduction, DType dtype, std::span<const int32_t> numbers,
                      const void* updates, void* out);

}  // namespace kestrel
