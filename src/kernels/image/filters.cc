#include "kernels/image/filters.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "runtime/parallel.h"

namespace kestrel {
namespace {

constexpr int kMostTaps = 4;

// One axis of a point. A tap outside a constant border has the index -1.
struct AxisTaps {
  std::array<int, kMostTaps> index;
  std::array<float, kMostTaps> weight;
};

AxisTaps taps_at(float coordinate, int size, const Filter& filter, Border border, bool aligned) {
  const double low = aligned ? 0 : -0.5;
  const double span = aligned ? size - 1 : size;
  const auto bring_in = [&](double position) {
    if (border == Border::kReflect && span > 0) {
      const double turns = std::abs(position - low) / (2 * span);
      position = low + 2 * span * std::abs(turns - std::nearbyint(turns));
    }
    return border == Border::kConstant ? position : std::clamp(position, 0.0, size - 1.0);
  };
  // NaN goes far outside, like infinity.
  const double tame = coordinate > -1e9F ? std::min(coordinate, 1e9F) : -1e9F;
  double position = low + (tame + 1) / 2 * span;
  if (filter.kind != Resampling::kCubic) position = bring_in(position);
  AxisTaps taps{};
  for (int i = 0; i < filter.taps(); ++i) {
    const double tap = filter.first_tap(position) + i;
    const double inside = std::nearbyint(bring_in(tap));
    taps.index[i] = inside >= 0 && inside < size ? static_cast<int>(inside) : -1;
    taps.weight[i] = static_cast<float>(filter.weight(tap - position));
  }
  return taps;
}

}  // namespace

int Filter::taps() const {
  if (is_nearest()) return 1;
  return 2 * static_cast<int>(std::ceil(width * (kind == Resampling::kCubic ? 2 : 1)));
}

double Filter::first_tap(double position) const {
  switch (kind) {
    case Resampling::kCeil:
      return std::ceil(position);
    case Resampling::kHalfDown:
      return std::ceil(position - 0.5);
    case Resampling::kHalfUp:
      return std::floor(position + 0.5);
    case Resampling::kHalfEven:
      return std::nearbyint(position);
    default:
      const int before = (taps() - 1) / 2;
      return std::floor(position) - before;
  }
}

double Filter::weight(double distance) const {
  const double d = std::abs(distance) / width;
  if (is_nearest()) return 1;
  if (kind == Resampling::kLinear) return std::max(0.0, 1 - d);
  if (d <= 1) return ((cubic_a + 2) * d - (cubic_a + 3)) * d * d + 1;
  return d < 2 ? cubic_a * (d - 1) * (d - 2) * (d - 2) : 0;
}

void sample_grid(const Sampling& s, const Filter& filter, Border border, bool align_corners,
                 const float* images, const float* grid, float* out) {
  const int points = s.to.height * s.to.width;
  const int count = filter.taps();
  const auto sample = [&](int begin, int end, int) {
    for (int point = begin; point < end; ++point) {
      const AxisTaps x = taps_at(grid[2 * point], s.from.width, filter, border, align_corners);
      const AxisTaps y = taps_at(grid[2 * point + 1], s.from.height, filter, border, align_corners);
      float* const to = out + point * s.channels;
      std::fill_n(to, s.channels, 0.0F);
      for (int i = 0; i < count * count; ++i) {
        const int row = y.index[i / count];
        const int column = x.index[i % count];
        if (row < 0 || column < 0) continue;
        const float* from =
            images + ((point / points * s.from.height + row) * s.from.width + column) * s.channels;
        const float weight = y.weight[i / count] * x.weight[i % count];
        for (int c = 0; c < s.channels; ++c) to[c] += weight * from[c];
      }
    }
  };
  parallel_for(s.count * points, int64_t{count} * count * (20 + s.channels / 2), sample);
}

}  // namespace kestrel
