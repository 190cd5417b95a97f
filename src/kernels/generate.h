// Kernels that make up their elements.
#pragma once

#include <span>

#include "runtime/dtype.h"

namespace kestrel {

// Element i is start + i * increment, converted by to_element. `out` is a whole Buffer.
void write_range(DType dtype, double start, double increment, int count, void* out);

// A row of `depth` for each index, which is `hot` there and `cold` elsewhere.
void write_one_hot(std::span<const int32_t> indices, int depth, int element_size, Element hot,
                   Element cold, void* out);

}  // namespace kestrel
