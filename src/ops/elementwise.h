// Elementwise ops for other ops to build on. They refuse a code or dtype that has no loop.
#pragma once

#include "graph/record/value.h"
#include "kestrel.h"

namespace kestrel {

Tensor unary(kestrel_unary_op op, const Tensor& x);
Tensor binary(kestrel_binary_op op, const Tensor& a, const Tensor& b);
Tensor cast(const Tensor& x, DType dtype);
// In the dtype that does its arithmetic.
Tensor widened(const Tensor& x);
Tensor clamped(const Tensor& x, double low, double high);

// A float32 scalar.
Tensor constant(float value);

}  // namespace kestrel
