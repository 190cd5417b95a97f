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

// Turns a transposed convolution's filter into that of its plan, which is [window size, window
// size, channels, phases, phases, out_channels]. Taps beyond the filter's end are zero.
void split_into_phases(const float* filter, const Plan& plan, float* to) {
  const int size = plan.window_size();
  const int tap_floats = plan.channels * plan.columns();
  fill_row(to, 0.0F, size * size * tap_floats);
  for (int y = 0; y < plan.filter_size; ++y) {
    for (int x = 0; x < plan.filter_size; ++x, filter += plan.channels * plan.out_channels) {
      const int tap = size * size - 1 - (y / plan.phases * size + x / plan.phases);
      const int phase = y % plan.phases * plan.phases + x % plan.phases;
      copy_strided(sizeof(float), {plan.channels, plan.out_channels}, filter, {1, plan.channels},
                   to + tap * tap_floats + phase * plan.out_channels,
                   {plan.columns(), 1});
    }
  }
}

// The key holds all of a plan that the filter depends on.
Dims key_of(const Plan& plan) {
  return {plan.transposed ? 1 : 0, plan.filter_size, plan.phases, plan.side, plan.channels,
          plan.out_channels};
}

Plan plan_of(const Dims& key) {
  return {.transposed = key[0] != 0, .batch = 0, .channels = key[4], .out_channels = key[5],
          .filter_size = key[1], .phases = key[2], .height = {}, .width = {}, .side = key[3]};
}

void pack_filter(const Dims& key, const Operands& operands) {
  const Plan plan = plan_of(key);
  const FilterLayout layout(plan);
  const float* filter = operands.in<float>(0);
  float* const to = operands.out<float>();
  gemm::pack(layout.direct_panels, plan.transposed ? plan.filter_size * plan.filter_size : 0,
             filter, to + layout.direct);
  if (plan.transposed) {
    auto* const split = reinterpret_cast<float*>(operands.scratch);
    split_into_phases(filter, plan, split);
    filter = split;
  }
  transform_filter(filter, plan.window_size(), plan.line(), layout.point_panels, to);
}

}  // namespace

FilterLayout::FilterLayout(const Plan& plan)
    : point_panels(plan.channels, plan.columns()),
      direct_panels(plan.filter_size * plan.filter_size * plan.channels, plan.out_channels),
      direct(point_panels.floats() * plan.line() * plan.line()),
      floats(direct + direct_panels.floats()) {}

Packing filter_packing(const Plan& plan) {
  const int64_t split_floats =
      int64_t{plan.window_size()} * plan.window_size() * plan.channels * plan.columns();
  return {pack_filter, key_of(plan), 4 * FilterLayout(plan).floats,
          plan.transposed ? 4 * split_floats : 0};
}

}  // namespace kestrel::winograd
