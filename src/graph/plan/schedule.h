// Orders of a draft's live ops in which each comes after its inputs.
#pragma once

#include "graph/plan/draft.h"

namespace kestrel {

// Depth first, so that a result is consumed while it is in the cache.
std::vector<Vertex*> depth_first(Draft& draft);

// As depth_first, and of an op's inputs the one that needs the most memory on the way comes first,
// so that few results wait for their siblings. A side output is computed as soon as it can be.
std::vector<Vertex*> schedule(Draft& draft);

}  // namespace kestrel
