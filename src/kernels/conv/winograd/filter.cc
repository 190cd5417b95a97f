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
Buffer split_into_phases(const float* filter, const Plan& plan) {
  const int size = plan.window_size();
  const int tap_floats = plan.channels * plan.columns();
  Buffer result = Buffer::zeros<float>(int64_t{size} * size * tap_floats);
  for (int y = 0; y < plan.filter_size; ++y) {
    for (int x = 0; x < plan.filter_size; ++x, filter += plan.channels * plan.out_channels) {
      const int tap = size * size - 1 - (y / plan.phases * size + x / plan.phases);
      const int phase = y % plan.phases * plan.phases + x % plan.phases;
      copy_strided(sizeof(float), {plan.channels, plan.out_channels}, filter, {1, plan.channels},
                   result.as<float>() + tap * tap_floats + phase * plan.out_channels,
                   {plan.columns(), 1});
    }
  }
  return result;
}

}  // namespace

const float* packed_filter(Weights filter, const Plan& plan, const gemm::Panels& panels) {
  const auto pack = [&](float* to) {
    const Buffer split = plan.transposed ? split_into_phases(filter.data, plan) : Buffer();
    transform_filter(split ? split.as<float>() : filter.data, plan.window_size(), plan.line(),
                     panels, to);
  };
  const Dims key{plan.transposed ? 1 : 0, plan.filter_size, plan.phases, plan.side,
                 plan.channels,           plan.out_channels};
  return filter.packings.floats(PackingKind::kWinograd, key,
                                panels.floats() * plan.line() * plan.line(), pack);
}

}  // namespace kestrel::winograd
