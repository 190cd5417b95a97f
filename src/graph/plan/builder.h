// The one way from a request to a plan: draft, rewrite, order, prepare and place.
#pragma once

#include "graph/plan/labels.h"
#include "graph/plan/plan.h"

namespace kestrel {

// The plan of a body that is called. It may not be null.
using FindCallee = FunctionRef<PlanRef(Node& call)>;

// Null as soon as the kernels' tables take more than `room` bytes. `labels`, unless it is null,
// gets one for each kernel, in the order in which they run.
PlanRef build_plan(const Request& request, int64_t room, FindCallee find_callee,
                   std::vector<StepLabel>* labels = nullptr);

// Just those labels, with the ones of the plans that are called.
std::vector<StepLabel> label_steps(const Request& request);

}  // namespace kestrel
