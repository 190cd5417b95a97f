// Depthwise convolution that slides along a row with a row of the filter in registers.
#pragma once

#include "kernels/conv/convolution.h"

namespace kestrel {

class SlidingDepthwise {
 public:
  static constexpr int kTallestFilter = 9;
  // The input rows under the taps of a window that are not padding.
  using Rows = std::array<const float*, kTallestFilter>;

  // Filters 3, 5 or 7 wide, without a multiplier, at the strides and pads that networks use.
  static bool suits(const Geometry& geometry, int out_channels);

  explicit SlidingDepthwise(const Geometry& geometry) : geometry_(geometry) {}

  [[nodiscard]] Packing packing() const;
  [[nodiscard]] int64_t cycles_per_row() const;

  // Writes output row `y` to `out`. The epilogue's pixels count from the start of that row.
  void run_row(const Rows& rows, int y, const float* packed, const Epilogue& epilogue,
               float* out) const;

  void run(const float* in, const float* packed, const Epilogue& epilogue, float* out) const;

 private:
  Geometry geometry_;
};

// For a convolution that SlidingDepthwise suits.
KernelPtr prepare_sliding_depthwise(const Convolution& convolution);

}  // namespace kestrel
