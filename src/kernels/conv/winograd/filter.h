#pragma once

#include "kernels/conv/winograd/plan.h"
#include "kernels/gemm/panels.h"
#include "kernels/packings.h"

namespace kestrel::winograd {

// The filter at each point of a tile, as matrices of `panels` that follow each other.
const float* packed_filter(Weights filter, const Plan& plan, const gemm::Panels& panels);

}  // namespace kestrel::winograd
