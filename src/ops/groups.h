// Convolutions whose channels part into groups. The tensors are channels-last.
#pragma once

#include "graph/record/value.h"
#include "runtime/function_ref.h"

namespace kestrel {

// The shape of one group's input. Fails unless the three fit.
Shape group_of(Shape input, const Shape& filter, int groups);

// One group of the last axis.
Tensor part_of(const Tensor& x, int group, int groups);

// Joins what `op` gives for each group.
Tensor by_groups(int groups, FunctionRef<Tensor(int group)> op);

}  // namespace kestrel
