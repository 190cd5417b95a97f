// Pad and concat: tensors that are put together from others, read through their pending views.
#pragma once

#include "graph/views.h"

namespace kestrel {

// The arguments of these are valid.
Tensor pad(Tensor x, Dims before, Dims after, double value);
Tensor concat(std::vector<Tensor> parts, int axis);

// A pending pad, for a consumer that can do without the copy.
struct Padded {
  View inner;
  Dims before;
};

// What `x` is padded from, if it is a pending pad with `value` around something that is not empty.
std::optional<Padded> unpad(const Tensor& x, double value);

}  // namespace kestrel
