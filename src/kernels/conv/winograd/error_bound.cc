#include "kernels/conv/winograd/error_bound.h"

#include <cmath>
#include <limits>
#include <span>

namespace kestrel::winograd {
namespace {

using namespace simd;

// The error that an output may have, as a share of its terms' magnitudes. Two results then differ
// by less than 1e-4.
constexpr float kTolerance = 5e-5F;
// The largest error that was measured at a gain of 1, for each square root of the channels.
constexpr float kRounding = 4e-8F;
// A scale must have an inverse.
constexpr float kSmallestScale = 1e-30F;
// Weights that are all multiples of this give exact sums of small integers, if summed directly.
constexpr float kExactStep = 1.0F / 16;

F32 magnitude(F32 x) { return __builtin_elementwise_abs(x); }
float largest_lane(F32 x) { return std::max({x[0], x[1], x[2], x[3]}); }

// Zero stays zero: such a channel or column adds nothing at any point, and so no error.
F32 inverse(F32 scale) { return scale == 0.0F ? F32{} : 1.0F / max(scale, splat(kSmallestScale)); }

// What is gathered about four columns.
struct Columns {
  F32 sum;
  F32 inverse_scale;
  F32 smallest;
  F32 largest;
  I32 inexact;
  std::array<F32, ErrorBound::kLevels.size()> shortfalls;  // squared
  std::array<F32, 25> tap_sums;                            // over the channels, with signs
};

class Survey {
 public:
  Survey(const Tiling& tiling, const float* filter, float* channel_scales, float* scratch)
      : taps_(tiling.window_size() * tiling.window_size()),
        channels_(tiling.channels),
        width_(tiling.columns()),
        filter_(filter),
        channel_scales_(channel_scales),
        columns_(reinterpret_cast<Columns*>(scratch), ceil_div(width_, 4)) {
    std::ranges::fill(columns_, Columns{.sum = {},
                                        .inverse_scale = {},
                                        .smallest = splat(std::numeric_limits<float>::max()),
                                        .largest = {},
                                        .inexact = {},
                                        .shortfalls = {},
                                        .tap_sums = {}});
  }

  // Whether it is finite, and no column is such as people write by hand: all of one magnitude,
  // which rounds the same way in every term, or of exact steps.
  bool looks_trained() {
    for (int channel = 0; channel < channels_; ++channel) {
      for_each_kernel(channel, [&](Columns& columns, const float* from) {
        for_each_tap(from, [&](int, F32 weights) {
          const F32 size = magnitude(weights);
          const F32 steps = size * (1 / kExactStep);
          columns.sum += size;
          columns.smallest = min(columns.smallest, size);
          columns.largest = max(columns.largest, size);
          columns.inexact |= steps != __builtin_elementwise_roundeven(steps);
        });
      });
    }
    return std::ranges::none_of(columns_, [](const Columns& c) {
      return any(c.sum * 0.0F != 0.0F) ||
             any((c.sum != 0.0F) & ((c.smallest == c.largest) | ~c.inexact));
    });
  }

  // One round of balancing the channels against the columns, whose sums looks_trained has found.
  void find_scales() {
    take_column_scales(channels_);
    int live_channels = 0;
    for (int channel = 0; channel < channels_; ++channel) {
      F32 sum{};
      I32 live{};
      for_each_kernel(channel, [&](const Columns& columns, const float* from) {
        const F32 size = kernel_magnitude(from);
        sum += size * columns.inverse_scale;
        live |= size != 0.0F;
      });
      const float mean = sum_lanes(sum)[0] / static_cast<float>(taps_ * width_);
      channel_scales_[channel] = any(live) ? std::max(mean, kSmallestScale) : 0;
      live_channels += any(live) ? 1 : 0;
      const F32 factor = inverse(splat(channel_scales_[channel]));
      for_each_kernel(channel, [&](Columns& columns, const float* from) {
        columns.sum += kernel_magnitude(from) * factor;
      });
    }
    take_column_scales(live_channels);
    live_terms_ = static_cast<float>(live_channels * taps_);
  }

  ErrorBound bound() {
    F32 gain{};  // squared
    for (int channel = 0; channel < channels_; ++channel) {
      if (channel_scales_[channel] == 0) continue;
      const F32 factor = inverse(splat(channel_scales_[channel]));
      for_each_kernel(channel, [&](Columns& columns, const float* from) {
        F32 norm{};
        auto shortfalls = columns.shortfalls;
        for_each_tap(from, [&](int tap, F32 weights) {
          const F32 v = weights * factor * columns.inverse_scale;
          norm += v * v;
          columns.tap_sums[tap] += v;
          unroll<shortfalls.size()>([&](int i) {
            const F32 lack = max(ErrorBound::kLevels[i] - magnitude(v), F32{});
            shortfalls[i] += lack * lack;
          });
        });
        columns.shortfalls = shortfalls;
        gain = max(gain, norm);
      });
    }
    ErrorBound result;
    for (const Columns& columns : columns_) {
      // Where the channels' weights agree in sign, partial sums grow with every term.
      F32 agreement{};
      for (int tap = 0; tap < taps_; ++tap)
        agreement += columns.tap_sums[tap] * columns.tap_sums[tap];
      gain = max(gain, agreement / static_cast<float>(channels_));
      for (size_t i = 0; i < result.shortfalls.size(); ++i) {
        const F32 squares = columns.inverse_scale == 0.0F ? F32{} : columns.shortfalls[i];
        result.shortfalls[i] = std::max(result.shortfalls[i], std::sqrt(largest_lane(squares)));
      }
    }
    result.least_terms =
        kRounding / kTolerance * std::sqrt(static_cast<float>(channels_) * largest_lane(gain));

    // It is of no use unless it holds for an even input that is half zeros, as after a ReLU.
    const F32 window_norm = splat(std::sqrt(live_terms_ / 2));
    result.usable = any(result.holds(splat(live_terms_ / 2), window_norm, 2.0F * window_norm));
    return result;
  }

 private:
  // A kernel is the taps between one channel and one column. The last vector of columns overlaps
  // the one before it.
  template <class Visit>
  KESTREL_INLINE void for_each_kernel(int channel, const Visit& visit) {
    for (int i = 0; i < std::ssize(columns_); ++i) {
      visit(columns_[i], filter_ + channel * width_ + std::min(4 * i, width_ - 4));
    }
  }

  template <class Visit>
  KESTREL_INLINE void for_each_tap(const float* from, const Visit& visit) const {
#pragma clang loop unroll(disable)
    for (int tap = 0; tap < taps_; ++tap) visit(tap, load(from + tap * channels_ * width_));
  }

  [[nodiscard]] F32 kernel_magnitude(const float* from) const {
    F32 sum{};
    for_each_tap(from, [&](int, F32 weights) { sum += magnitude(weights); });
    return sum;
  }

  void take_column_scales(int channels) {
    const auto terms = static_cast<float>(channels * taps_);
    for (Columns& columns : columns_) {
      columns.inverse_scale = inverse(std::exchange(columns.sum, F32{})) * terms;
    }
  }

  int taps_;
  int channels_;
  int width_;
  const float* filter_;
  float* channel_scales_;
  std::span<Columns> columns_;
  float live_terms_ = 0;
};

}  // namespace

int64_t bound_scratch_floats(const Tiling& tiling) {
  return int64_t{ceil_div(tiling.columns(), 4)} * (sizeof(Columns) / sizeof(float));
}

ErrorBound bound_error(const Tiling& tiling, const float* filter, float* channel_scales,
                       float* scratch) {
  Survey survey(tiling, filter, channel_scales, scratch);
  if (!survey.looks_trained()) return {};
  survey.find_scales();
  return survey.bound();
}

}  // namespace kestrel::winograd
