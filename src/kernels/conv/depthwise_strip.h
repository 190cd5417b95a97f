// A depthwise filter of 3x3 fits the registers whole. These kernels load it once for each vector of
// channels and then walk a row, which takes a third fewer instructions than tiles do.
#pragma once

#include "kernels/epilogue.h"
#include "kernels/window/geometry.h"

namespace kestrel {

// Some neighbouring outputs in one row of a convolution that SlidingDepthwise suits.
struct DepthwiseRow {
  // Of the first filter row that counts. They are [channels / 8, taps, 8].
  const float* weights;
  int taps;
  const float* const* rows;
  int row_count;
  int channels;
  const Epilogue& epilogue;
  float* out;

  // `channel` is a multiple of 4. The last vector overlaps the one before it, and so do its
  // weights.
  [[nodiscard]] KESTREL_INLINE const float* weights_of(int channel) const {
    return weights + (channel & -8) * taps + (channel & 4);
  }
};

// Returns false, and writes nothing, if there is no kernel for it.
bool run_strip(const DepthwiseRow& row, const Axis& width);

}  // namespace kestrel
