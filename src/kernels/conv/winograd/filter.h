#pragma once

#include "kernels/conv/winograd/error_bound.h"
#include "kernels/gemm/panels.h"

namespace kestrel::winograd {

// A packed filter starts with its ErrorBound. This says where its other parts lie, in floats.
struct FilterLayout {
  explicit FilterLayout(const Tiling& tiling);

  gemm::Panels direct_panels;
  gemm::Panels point_panels;
  int channel_scales;
  int direct;  // the filter as the direct kernel reads it
  int points;  // a matrix for each point of a tile, if the bound is usable
  int floats;
};

Packing filter_packing(const Tiling& tiling);

}  // namespace kestrel::winograd
