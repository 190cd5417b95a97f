#pragma once

#include "graph/plan/draft.h"

namespace kestrel {

// The kernel that computes `vertex` from its inputs, in their order.
KernelPtr prepare(const Vertex& vertex);

}  // namespace kestrel
