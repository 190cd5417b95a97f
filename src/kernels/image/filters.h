// The filters by which a value is taken between the elements of an axis.
#pragma once

#include <cstdint>

#include "kernels/image/sampling.h"
#include "kernels/image/warp.h"

namespace kestrel {

// In the order of their codes in the C ABI.
enum class Resampling : uint8_t { kFloor, kCeil, kHalfDown, kHalfUp, kHalfEven, kLinear, kCubic };

struct Filter {
  Resampling kind;
  double cubic_a = -0.75;
  double width = 1;

  [[nodiscard]] bool is_nearest() const { return kind < Resampling::kLinear; }
  // The elements that it reads are this many, from first_tap on.
  [[nodiscard]] int taps() const;
  [[nodiscard]] double first_tap(double position) const;
  // Of an element at that distance. A stretched filter's weights have yet to be scaled.
  [[nodiscard]] double weight(double distance) const;
};

// See kestrel_grid_sample. The images are not empty.
void sample_grid(const Sampling& sampling, const Filter& filter, Border border, bool align_corners,
                 const float* images, const float* grid, float* out);

}  // namespace kestrel
