#include "kernels/conv/winograd/filter.h"

#include "kernels/conv/winograd/transforms.h"
#include "kernels/copy.h"
#include "runtime/pace.h"
#include "runtime/parallel.h"

namespace kestrel::winograd {
namespace {

using namespace simd;

// By point and then by tap.
using Factors = std::array<Line<5>, 8>;

// Takes some rows of the filter to their points. Each row is read whole, as it lies in memory.
template <int Size, int Points>
void transform_rows(const Tiling& tiling, const Factors& factors, const float* filter,
                    const gemm::Panels& panels, Range rows, float* to) {
  // The first point takes just the first tap, and the last point the last.
  const auto evaluate = [&](const Line<Size>& taps, auto point) __attribute__((always_inline)) {
    if (point == Points - 1) return taps[Size - 1];
    F32 sum = taps[0] * factors[point][0];
    if (point == 0) return sum;
    unroll<Size - 1>([&](int i) { sum = madd(taps[i + 1], factors[point][i + 1], sum); });
    return sum;
  };
  const int row_stride = tiling.columns();
  const int tap_stride = tiling.channels * row_stride;
  const int out_stride = point_stride(panels);
  for (int row = rows.begin; row < rows.end; ++row) {
    for (int panel = 0; panel < panels.count(); ++panel) {
      const int width = panels.width(panel);
#pragma clang loop unroll(disable)
      for (int column = 0; column < width; column += 4) {
        const float* const from = filter + row * row_stride + panels.first_column(panel) + column;
        std::array<Line<Size>, Points> halfway;
#pragma clang loop unroll(disable)
        for (int x = 0; x < Size; ++x) {
          Line<Size> taps;
          unroll<Size>([&](int y) { taps[y] = load(from + (y * Size + x) * tap_stride); });
          unroll<Points>([&](auto y) { halfway[y][x] = evaluate(taps, y); });
        }
        float* out = to + panels.offset(panel) + row * width + column;
#pragma clang loop unroll(disable)
        for (const Line<Size>& taps : halfway) {
          unroll<Points>([&](auto x) {
            store(out, evaluate(taps, x));
            pin(out += out_stride);
          });
        }
      }
    }
  }
}

// Turns a transposed convolution's filter into that of its tiling, which is [window size, window
// size, channels, phases, phases, out_channels].
KESTREL_COLD void split_into_phases(const float* filter, const Tiling& tiling, float* to) {
  const int size = tiling.window_size();
  const int tap_floats = tiling.channels * tiling.columns();
  for (int y = 0; y < tiling.filter_size; ++y) {
    for (int x = 0; x < tiling.filter_size; ++x, filter += tiling.channels * tiling.out_channels) {
      const int tap = size * size - 1 - (y / tiling.phases * size + x / tiling.phases);
      const int phase = y % tiling.phases * tiling.phases + x % tiling.phases;
      copy_strided(sizeof(float), {tiling.channels, tiling.out_channels}, filter,
                   {1, tiling.channels}, to + tap * tap_floats + phase * tiling.out_channels,
                   {tiling.columns(), 1});
    }
  }
}

// The key holds all of a tiling that the filter depends on.
Dims key_of(const Tiling& tiling) {
  return {tiling.transposed ? 1 : 0, tiling.filter_size, tiling.phases, tiling.side,
          tiling.channels,           tiling.out_channels};
}

Tiling tiling_of(const Dims& key) {
  return {.transposed = key[0] != 0,
          .batch = 0,
          .channels = key[4],
          .out_channels = key[5],
          .filter_size = key[1],
          .phases = key[2],
          .height = {},
          .width = {},
          .side = key[3]};
}

KESTREL_COLD void pack_filter(const Dims& key, const Operands& operands) {
  const Tiling tiling = tiling_of(key);
  const FilterLayout layout(tiling);
  const float* filter = operands.in<float>(0);
  float* const to = operands.out<float>();
  if (!layout.is_streamed) {
    gemm::pack(layout.direct_panels,
               tiling.transposed ? tiling.filter_size * tiling.filter_size : 0, filter,
               to + layout.direct);
  }
  auto* const scratch = reinterpret_cast<float*>(operands.scratch);
  if (tiling.transposed) {
    float* const split = scratch + bound_scratch_floats(tiling.columns());
    split_into_phases(filter, tiling, split);
    filter = split;
  }
  ErrorBound& bound = *operands.out<ErrorBound>();
  const int taps = tiling.window_size() * tiling.window_size();
  const float rounding = tiling.line() == 8 ? kLargeTileRounding : kTileRounding;
  bound_error({taps, tiling.channels, tiling.columns(), tiling.channels}, rounding, filter,
              to + layout.channel_scales, scratch, bound);
  if (pace::has_paused() || !bound.usable || layout.is_streamed) return;
  transform_filter(tiling, filter, layout.point_panels, to + layout.points);
}

}  // namespace

KESTREL_COLD float filter_factor(int points, int size, int point, int tap) {
  if (point == points - 1) return tap == size - 1 ? 1 : 0;
  constexpr double kRoot = std::numbers::sqrt2;
  static constexpr std::array kSix{0.0, kRoot, -kRoot, 1 / kRoot, -1 / kRoot};
  static constexpr std::array kOthers{0.0, 1.0, -1.0, 2.0, -2.0, 0.5, -0.5};
  const double* const at = points == 6 ? kSix.data() : kOthers.data();
  double result = 1;
  for (int i = 0; i < tap; ++i) result *= at[point];
  for (int other = 0; other < points - 1; ++other) {
    if (other != point) result /= at[point] - at[other];
  }
  return static_cast<float>(result);
}

// Each part starts on a cache line. A tiling's limits keep all of it within an int.
FilterLayout::FilterLayout(const Tiling& tiling)
    : direct_panels(tiling.filter_size * tiling.filter_size * tiling.channels, tiling.out_channels),
      point_panels(tiling.channels, tiling.columns()),
      is_streamed(!tiling.transposed && tiling.columns() >= 32 &&
                  point_panels.floats() * tiling.line() * tiling.line() > kMostKeptFloats),
      channel_scales(round_up(sizeof(ErrorBound) / sizeof(float), 16)),
      direct(channel_scales + round_up(tiling.channels, 16)),
      points(direct + round_up(static_cast<int>(direct_panels.floats()), 16)),
      floats(is_streamed ? direct
                         : points + point_stride(point_panels) * tiling.line() * tiling.line()) {}

KESTREL_COLD void transform_filter(const Tiling& tiling, const float* filter,
                                   const gemm::Panels& panels, float* to) {
  const int size = tiling.window_size();
  Factors factors;
  for (int point = 0; point < tiling.line(); ++point) {
    for (int tap = 0; tap < size; ++tap) {
      factors[point][tap] = splat(filter_factor(tiling.line(), size, point, tap));
    }
  }
  const bool is_short = tiling.line() == 4;
  const auto transform = tiling.line() == 8 ? transform_rows<5, 8>
                         : size == 2 ? (is_short ? transform_rows<2, 4> : transform_rows<2, 6>)
                         : size == 3 ? (is_short ? transform_rows<3, 4> : transform_rows<3, 6>)
                                     : transform_rows<5, 6>;
  parallel_for(panels.depth(), int64_t{tiling.line() == 8 ? 60 : 30} * panels.columns(),
               [&](int begin, int end, int) {
                 transform(tiling, factors, filter, panels, {begin, end}, to);
               });
}

Packing filter_packing(const Tiling& tiling) {
  const int split_floats =
      tiling.window_size() * tiling.window_size() * tiling.channels * tiling.columns();
  return {pack_filter, key_of(tiling), int64_t{4} * FilterLayout(tiling).floats,
          4 * (bound_scratch_floats(tiling.columns()) + (tiling.transposed ? split_floats : 0))};
}

}  // namespace kestrel::winograd
