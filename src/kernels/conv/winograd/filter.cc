#include "kernels/conv/winograd/filter.h"

#include "kernels/conv/winograd/transforms.h"
#include "kernels/copy.h"
#include "runtime/parallel.h"

namespace kestrel::winograd {
namespace {

using namespace simd;

// `filter` is [size, size, depth, columns].
void transform_filter(const float* filter, int size, int points, const gemm::Panels& panels,
                      float* to) {
  std::array<std::array<F32, 5>, 6> factors;
  for (int point = 0; point < points; ++point) {
    for (int tap = 0; tap < size; ++tap) {
      factors[point][tap] = splat(filter_factor(points, size, point, tap));
    }
  }
  const int tap_step = panels.depth() * panels.columns();
  const auto point_step = static_cast<int>(panels.floats());
  const auto transform = [&]<int Size>(const float* from, float* out) {
    const auto evaluate = [&](const Line<Size>& taps, int point) {
      F32 sum = taps[0] * factors[point][0];
      unroll<Size - 1>([&](int i) { sum = madd(taps[i + 1], factors[point][i + 1], sum); });
      return sum;
    };
    std::array<Line<Size>, Size> columns;
    for (int y = 0; y < Size; ++y) {
      unroll<Size>([&](int x) { columns[x][y] = load(from + (y * Size + x) * tap_step); });
    }
    for (int y = 0; y < points; ++y) {
      Line<Size> row;
      unroll<Size>([&](int x) { row[x] = evaluate(columns[x], y); });
      for (int x = 0; x < points; ++x, out += point_step) store(out, evaluate(row, x));
    }
  };
  parallel_for(panels.count(), int64_t{400} * panels.depth(), [&](int begin, int end, int) {
    for (int panel = begin; panel < end; ++panel) {
      const int width = panels.width(panel);
      for (int i = 0; i < panels.depth() * width; i += 4) {
        const float* from =
            filter + i / width * panels.columns() + panels.first_column(panel) + i % width;
        float* out = to + panels.offset(panel) + i;
        if (size == 2) transform.operator()<2>(from, out);
        if (size == 3) transform.operator()<3>(from, out);
        if (size == 5) transform.operator()<5>(from, out);
      }
    }
  });
}

// Turns a transposed convolution's filter into that of its tiling, which is [window size, window
// size, channels, phases, phases, out_channels].
void split_into_phases(const float* filter, const Tiling& tiling, float* to) {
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

void pack_filter(const Dims& key, const Operands& operands) {
  const Tiling tiling = tiling_of(key);
  const FilterLayout layout(tiling);
  const float* filter = operands.in<float>(0);
  float* const to = operands.out<float>();
  gemm::pack(layout.direct_panels, tiling.transposed ? tiling.filter_size * tiling.filter_size : 0,
             filter, to + layout.direct);
  auto* const scratch = reinterpret_cast<float*>(operands.scratch);
  if (tiling.transposed) {
    float* const split = scratch + bound_scratch_floats(tiling);
    split_into_phases(filter, tiling, split);
    filter = split;
  }
  const ErrorBound bound = bound_error(tiling, filter, to + layout.channel_scales, scratch);
  *operands.out<ErrorBound>() = bound;
  if (!bound.usable) return;
  transform_filter(filter, tiling.window_size(), tiling.line(), layout.point_panels,
                   to + layout.points);
}

}  // namespace

// Each part starts on a cache line. A tiling's limits keep all of it within an int.
FilterLayout::FilterLayout(const Tiling& tiling)
    : direct_panels(tiling.filter_size * tiling.filter_size * tiling.channels, tiling.out_channels),
      point_panels(tiling.channels, tiling.columns()),
      channel_scales(round_up(sizeof(ErrorBound) / sizeof(float), 16)),
      direct(channel_scales + round_up(tiling.channels, 16)),
      points(direct + round_up(static_cast<int>(direct_panels.floats()), 16)),
      floats(points + static_cast<int>(point_panels.floats()) * tiling.line() * tiling.line()) {}

Packing filter_packing(const Tiling& tiling) {
  const int split_floats =
      tiling.window_size() * tiling.window_size() * tiling.channels * tiling.columns();
  return {pack_filter, key_of(tiling), int64_t{4} * FilterLayout(tiling).floats,
          4 * (bound_scratch_floats(tiling) + (tiling.transposed ? split_floats : 0))};
}

}  // namespace kestrel::winograd
