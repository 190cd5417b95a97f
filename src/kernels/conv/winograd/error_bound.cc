#include "kernels/conv/winograd/error_bound.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>

#include "runtime/pace.h"
#include "runtime/parallel.h"

namespace kestrel::winograd {
namespace {

using namespace simd;

// The error that an output may have, as a share of its terms' magnitudes. Two results then differ
// by less than 1e-4.
constexpr float kTolerance = 5e-5F;
// A scale must have an inverse.
constexpr float kSmallestScale = 1e-30F;
// Weights that are all multiples of this give exact sums of small integers, if summed directly.
constexpr float kExactUnit = 1.0F / 16;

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

// What one pass over the filter leaves for the next.
struct Findings {
  F32 gain;  // squared
  int live_channels;
  bool looks_trained;
};

// Each pass may pause, so all that it finds is in scratch.
class FilterStatistics {
 public:
  FilterStatistics(const FilterShape& shape, const float* filter, float* channel_scales,
                   float* scratch)
      : taps_(shape.taps),
        channels_(shape.channels),
        period_(shape.period),
        width_(shape.columns),
        filter_(filter),
        channel_scales_(channel_scales),
        found_(*reinterpret_cast<Findings*>(scratch)),
        columns_(reinterpret_cast<Columns*>(&found_ + 1), ceil_div(width_, 4)) {}

  void find_bound(float rounding, ErrorBound& result) {
    pace::run_whole([&] {
      result = {};
      found_ = {};
      std::ranges::fill(columns_, Columns{});
      for (Columns& columns : columns_) columns.smallest = splat(std::numeric_limits<float>::max());
    });
    for_each_channel(&FilterStatistics::measure);
    pace::run_whole([&] {
      found_.looks_trained = looks_trained();
      take_column_scales(channels_);
    });
    if (pace::has_paused() || !found_.looks_trained) return;
    for_each_channel(&FilterStatistics::balance);
    pace::run_whole([&] { take_column_scales(found_.live_channels); });
    for_each_channel(&FilterStatistics::find_shortfalls);
    pace::run_whole([&] { result = bound(rounding); });
  }

 private:
  void for_each_channel(void (FilterStatistics::*visit)(int)) {
    serial_for(channels_, int64_t{2} * taps_ * width_, [&](Range part) {
      for (int channel = part.begin; channel < part.end; ++channel) (this->*visit)(channel);
    });
  }

  void measure(int channel) {
    for_each_kernel(channel, [&](Columns& columns, const float* from) {
      for_each_tap(from, [&](int, F32 weights) {
        const F32 size = magnitude(weights);
        const F32 multiples = size * (1 / kExactUnit);
        columns.sum += size;
        columns.smallest = min(columns.smallest, size);
        columns.largest = max(columns.largest, size);
        columns.inexact |= multiples != __builtin_elementwise_roundeven(multiples);
      });
    });
  }

  // Whether it is finite, and no column is such as people write by hand: all of one magnitude,
  // which rounds the same way in every term, or of exact multiples.
  [[nodiscard]] bool looks_trained() const {
    return std::ranges::none_of(columns_, [](const Columns& c) {
      return any(c.sum * 0.0F != 0.0F) ||
             any((c.sum != 0.0F) & ((c.smallest == c.largest) | ~c.inexact));
    });
  }

  [[nodiscard]] float scale_of(int first_channel) {
    F32 sum{};
    I32 live{};
    int weights = 0;
    for (int channel = first_channel; channel < channels_; channel += period_) {
      for_each_kernel(channel, [&](const Columns& columns, const float* from) {
        const F32 size = kernel_magnitude(from);
        sum += size * columns.inverse_scale;
        live |= size != 0.0F;
      });
      weights += taps_ * width_;
    }
    const float mean = sum_lanes(sum)[0] / static_cast<float>(weights);
    return any(live) ? std::max(mean, kSmallestScale) : 0;
  }

  // One round of balancing the channels against the columns.
  void balance(int channel) {
    channel_scales_[channel] =
        channel < period_ ? scale_of(channel) : channel_scales_[channel - period_];
    found_.live_channels += channel_scales_[channel] != 0 ? 1 : 0;
    const F32 factor = inverse(splat(channel_scales_[channel]));
    for_each_kernel(channel, [&](Columns& columns, const float* from) {
      columns.sum += kernel_magnitude(from) * factor;
    });
  }

  void find_shortfalls(int channel) {
    if (channel_scales_[channel] == 0) return;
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
      found_.gain = max(found_.gain, norm);
    });
  }

  [[nodiscard]] ErrorBound bound(float rounding) const {
    F32 gain = found_.gain;
    const auto live_terms = static_cast<float>(found_.live_channels * taps_);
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
        rounding / kTolerance * std::sqrt(static_cast<float>(channels_) * largest_lane(gain));

    // It is of no use unless it holds for an even input that is half zeros, as after a ReLU.
    const F32 window_norm = splat(std::sqrt(live_terms / 2));
    result.usable = any(result.holds(splat(live_terms / 2), window_norm, 2.0F * window_norm));
    return result;
  }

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
  int period_;
  int width_;
  const float* filter_;
  float* channel_scales_;
  Findings& found_;
  std::span<Columns> columns_;
};

}  // namespace

int64_t bound_scratch_floats(int columns) {
  return int64_t{ceil_div(columns, 4)} * (sizeof(Columns) / sizeof(float)) +
         sizeof(Findings) / sizeof(float);
}

void bound_error(const FilterShape& shape, float rounding, const float* filter,
                 float* channel_scales, float* scratch, ErrorBound& result) {
  FilterStatistics(shape, filter, channel_scales, scratch).find_bound(rounding, result);
}

}  // namespace kestrel::winograd
