#pragma once

#include <span>

#include "graph/value.h"

namespace kestrel {

// Computes the int32 tensor `indices`, and refuses it unless all lie in [lowest, highest]. Returns
// the tensor that the op must use in its place.
[[nodiscard]] Tensor checked_indices(const Tensor& indices, int lowest, int highest);

// kestrel_gather, for valid arguments.
Tensor gather(const Tensor& x, const Tensor& indices, int axis, int batch_axes);

}  // namespace kestrel
