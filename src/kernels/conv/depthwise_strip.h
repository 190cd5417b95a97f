// A depthwise filter of 3x3 fits the registers whole. These kernels load it once for each vector of
// channels and then walk a row, which takes a third fewer instructions than tiles do.
#pragma once

#include "kernels/epilogue.h"
#include "kernels/window/geometry.h"

namespace kestrel {

// One row of outputs of a convolution that SlidingDepthwise suits.
struct DepthwiseStrip {
  const float* weights;  // of the first filter row that counts
  int weights_step;      // in bytes from one vector of channels to the next
  const float* const* rows;
  int row_count;
  int channels;
  const Axis& width;
  const Epilogue& epilogue;
  float* out;
};

// Returns false, and writes nothing, if there is no kernel for it.
bool run_strip(const DepthwiseStrip& strip);

}  // namespace kestrel
