// The strided copy behind slice, transpose, tile, reverse, concat, pad and weight packing.
#pragma once

#include <span>

#include "runtime/dtype.h"
#include "runtime/shape.h"

namespace kestrel {

// Where the elements of a tensor are found in an array, counted in elements.
struct Placement {
  int offset = 0;
  Dims strides;
};

// Copies a box of `shape`. Strides count elements of 1, 2, 4 or 8 bytes; those of `from` may be
// zero or negative.
void copy_strided(int element_size, const Shape& shape, const void* from, const Dims& from_strides,
                  void* to, const Dims& to_strides);

// Writes `length` pixels, each with an element of every plane, of which there are at least two. It
// runs on the calling thread.
void interleave(std::span<const uint32_t* const> planes, int length, uint32_t* to);

// Writes the dense tensor `to`: a box of `shape` at the corner `before`, and `value` around it.
void copy_padded(int element_size, const Shape& shape, const void* from, const Dims& from_strides,
                 void* to, const Shape& to_shape, const Dims& before, Element value);

// As copy_padded, with the mirror image of the dense `from` around it. `skipped` is 1 if its
// outermost elements are not mirrored, and otherwise 0.
void copy_mirrored(int element_size, const Shape& shape, const void* from, void* to,
                   const Shape& to_shape, const Dims& before, int skipped);

struct JoinedPart {
  int size;  // along the joined axis
  Placement placement;
};

// Writes the dense tensor `to`: the parts, one from each of `from`, side by side along `axis`.
void copy_joined(int element_size, std::span<const void* const> from,
                 std::span<const JoinedPart> parts, int axis, void* to, const Shape& to_shape);

}  // namespace kestrel
