// When Winograd's method is accurate enough. Its rounding error grows with all the inputs of a
// tile, but may be only a small share of the magnitudes of an output's own terms.
//
// Write each weight's magnitude as channel_scale * column_scale * v, so that v averages 1 in every
// column, and let z = |input| * channel_scale. In units of the column's scale:
//
// - The error of an output is about `gain` * |z of the tile|, in the Euclidean norm.
// - For any level, the output's terms add up to sum(z v) >= level * sum(z) - sum(z (level - v)+)
//   over its window. By Cauchy and Schwarz the last sum is at most `shortfall` * |z of the window|,
//   where `shortfall` is the norm of (level - v)+. So this holds even if the largest inputs lie
//   under the smallest weights.
#pragma once

#include <array>

#include "kernels/simd.h"

namespace kestrel::winograd {

// What the bound needs of a filter: the worst over its columns.
struct ErrorBound {
  // The low level serves sparse inputs, and the high one dense inputs.
  static constexpr std::array kLevels{0.125F, 0.5F};

  // False for a filter that is better computed directly, whatever the input.
  bool usable = false;
  std::array<float, kLevels.size()> shortfalls{};
  // The least that an output's terms must add up to, over the norm of its tile.
  float least_terms = 0;

  // Takes sum(z) and |z| of four windows, and |z| of their tile. It is false for a NaN.
  [[nodiscard]] KESTREL_INLINE simd::I32 holds(simd::F32 window_sum, simd::F32 window_norm,
                                               simd::F32 tile_norm) const {
    const simd::F32 least = tile_norm * least_terms;
    return (kLevels[0] * window_sum - shortfalls[0] * window_norm > least) |
           (kLevels[1] * window_sum - shortfalls[1] * window_norm > least);
  }
};

// Below this sum, the squares of a window's inputs may have underflowed.
inline constexpr float kSmallestSum = 1e-12F;

// The largest error that was measured at a gain of 1, for each square root of the channels: on
// tiles of up to 6x6 inputs, on those of 8x8, and in bands.
inline constexpr float kTileRounding = 4e-8F;
inline constexpr float kLargeTileRounding = 8 * kTileRounding;
inline constexpr float kBandRounding = 3 * kTileRounding;

// A filter of [taps, channels, columns], whose taps are transformed.
struct FilterShape {
  int taps;
  int channels;
  int columns;
  // Channels that lie this far apart are one channel of the input, and share its scale.
  int period;
};

// The floats of scratch that bound_error needs.
int64_t bound_scratch_floats(int columns);

// Writes the scale of each channel.
void bound_error(const FilterShape& shape, float rounding, const float* filter,
                 float* channel_scales, float* scratch, ErrorBound& result);

}  // namespace kestrel::winograd
