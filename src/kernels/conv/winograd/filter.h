#pragma once

#include "kernels/conv/winograd/plan.h"
#include "kernels/gemm/panels.h"

namespace kestrel::winograd {

// Where the parts of a packed filter lie, in floats.
struct FilterLayout {
  explicit FilterLayout(const Plan& plan);

  // The filter at each point of a tile comes first, as matrices of these panels.
  gemm::Panels point_panels;
  // Then comes the filter as the direct kernel reads it.
  gemm::Panels direct_panels;
  int64_t direct;
  int64_t floats;
};

Packing filter_packing(const Plan& plan);

}  // namespace kestrel::winograd
