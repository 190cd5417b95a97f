#pragma once

#include "graph/record/value.h"

namespace kestrel {

// As kestrel_matmul, for two tensors of one dtype. Transpose them with a view.
Tensor matmul(const Tensor& a, const Tensor& b);

}  // namespace kestrel
