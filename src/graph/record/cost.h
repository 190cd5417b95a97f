// How much work an op is, from its attributes and shapes alone.
#pragma once

#include "graph/record/node.h"

namespace kestrel {

// As the op's definition counts them, whatever a kernel saves. 0 unless it is a product.
int64_t multiply_adds_of(const Op& op, const Shape& first_input, const Shape& result);

// A rough time on one thread.
int64_t cycles_of(const Node& node);

}  // namespace kestrel
