// Depthwise convolution that slides along a row with a row of the filter in registers.
#pragma once

#include "kernels/conv/convolution.h"

namespace kestrel {

// A depthwise convolution with its filter packed. Running it does not allocate.
class SlidingDepthwise {
 public:
  // Filters 3, 5 or 7 wide, without a multiplier, at the strides and pads that networks use.
  static bool suits(const Geometry& geometry, int out_channels);

  SlidingDepthwise(const Geometry& geometry, Weights filter);

  [[nodiscard]] int64_t cycles_per_row() const;

  // Writes output row `y` to `out`. `rows` points at the first input row that its window holds,
  // and the epilogue's pixels count from the start of the output row.
  void run_row(const float* rows, int y, const Epilogue& epilogue, float* out) const;

  void run(const float* in, const Epilogue& epilogue, float* out) const;

 private:
  Geometry geometry_;
  const float* weights_;
};

}  // namespace kestrel
