#pragma once

#include "kernels/conv/winograd/error_bound.h"
#include "kernels/conv/winograd/tiling.h"
#include "kernels/gemm/panels.h"

namespace kestrel::winograd {

// A packed filter starts with its ErrorBound. This says where its other parts lie, in floats.
struct FilterLayout {
  explicit FilterLayout(const Tiling& tiling);

  gemm::Panels direct_panels;
  gemm::Panels point_panels;
  // Whether the filter is so large that it is transformed piece by piece at each run, which costs
  // about what reading the result from memory would. It then has only the first two parts.
  bool is_streamed;
  int channel_scales;
  int direct;  // the filter as the direct kernel reads it
  int points;  // a matrix for each point of a tile, if the bound is usable
  int floats;
};

// From one point's `floats` to the next's: an odd number of cache lines, so that they do not evict
// each other.
inline int point_stride(int floats) { return round_up(floats, 32) + 16; }

inline int point_stride(const gemm::Panels& panels) {
  return point_stride(static_cast<int>(panels.floats()));
}

Packing filter_packing(const Tiling& tiling);

// Writes a packed matrix of `panels` for each point. `filter` is [window size, window size,
// channels, columns], from the first column of those panels on.
void transform_filter(const Tiling& tiling, const float* filter, const gemm::Panels& panels,
                      float* to);

}  // namespace kestrel::winograd
