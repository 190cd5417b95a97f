// The strided copy behind slice, transpose, tile, reverse, concat, pad and weight packing.
#pragma once

#include "runtime/dtype.h"
#include "runtime/shape.h"

namespace kestrel {

// Copies a box of `shape`. Strides count elements of 1, 4 or 8 bytes; those of `from` may be zero
// or negative.
void copy_strided(int element_size, const Shape& shape, const void* from, const Dims& from_strides,
                  void* to, const Dims& to_strides);

// Writes the dense tensor `to`: a box of `shape` at the corner `before`, and `value` around it.
void copy_padded(int element_size, const Shape& shape, const void* from, const Dims& from_strides,
                 void* to, const Shape& to_shape, const Dims& before, Element value);

}  // namespace kestrel
