// Elementwise ops for other ops to build on. They refuse a code or dtype that has no loop.
#pragma once

#include "graph/value.h"
#include "kestrel.h"

namespace kestrel {

Tensor unary(kestrel_unary_op op, const Tensor& x);
Tensor binary(kestrel_binary_op op, const Tensor& a, const Tensor& b);
Tensor cast(const Tensor& x, DType dtype);

// A float32 scalar.
Tensor constant(float value);

}  // namespace kestrel
