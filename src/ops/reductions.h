#pragma once

#include "graph/record/value.h"
#include "kestrel.h"

namespace kestrel {

// Reduces `x` to `target`, which is its shape with size 1 on the reduced axes. `op` is not the
// mean, and takes the dtype of `x`.
Tensor reduce(kestrel_reduce_op op, const Tensor& x, const Shape& target);

}  // namespace kestrel
