// Where the rows and columns of a resized or cropped image lie in its source.
#pragma once

#include "kernels/image/resample.h"

namespace kestrel {

// `weight` of the way from `low` to `high`.
struct Tap {
  static constexpr int kOutside = -1;

  int low = kOutside;
  int high = kOutside;
  float weight = 0;
};

// These write the taps of the rows, and then those of the columns.
void place_resized(const Resizing& resizing, Tap* taps);
// `box` is [y1, x1, y2, x2], where 0 and 1 are the outermost pixels.
void place_cropped(const Sampling& sampling, const float* box, Tap* taps);

}  // namespace kestrel
