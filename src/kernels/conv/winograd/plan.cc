#include "kernels/conv/winograd/plan.h"

#include "kernels/gemm/tiles.h"

namespace kestrel::winograd {
namespace {

// What transforming one vector of channels costs at one point.
constexpr int kTransformCycles = 4;
// Reading a float of weights from beyond the caches costs as much as this many rows do.
constexpr int kRowsPerRead = 6;
// Below this, some tens of microseconds are not worth giving up exact sums of small integers.
constexpr int kFewestCycles = 150'000;
constexpr int kMostPhases = 4;
constexpr int kMostWeightsPerPoint = 1 << 20;

bool is_square(const Geometry& geometry) {
  const auto& [batch, channels, depth, height, width] = geometry;
  return depth.in == 1 && depth.out == 1 && depth.size == 1 && depth.pad == 0 &&
         height.size == width.size && height.stride == width.stride && height.dilation == 1 &&
         width.dilation == 1;
}

int64_t taps_inside(const Axis& axis) {
  int64_t sum = 0;
  for (int tap = 0; tap < axis.size; ++tap) sum += axis.outputs(tap).size();
  return sum;
}

std::optional<Plan> choose_tile(Plan plan, const Geometry& geometry) {
  const int size = plan.window_size();
  if ((size != 2 && size != 3 && size != 5) || plan.channels < 8 || plan.out_channels < 4 ||
      int64_t{plan.channels} * plan.columns() > kMostWeightsPerPoint) {
    return std::nullopt;
  }
  const auto multiply_cycles = [&](double rows, double matrices) {
    return (rows + kRowsPerRead * matrices) * plan.channels * plan.out_channels /
           gemm::kProductsPerCycle;
  };
  const double direct_rows = static_cast<double>(taps_inside(geometry.height)) * plan.batch *
                             static_cast<double>(taps_inside(geometry.width));
  // It must win clearly, to be worth its memory and its rounding.
  double least = 0.75 * multiply_cycles(direct_rows, geometry.taps());
  if (least < kFewestCycles) return std::nullopt;
  std::optional<Plan> best;
  for (const int line : {4, 6}) {
    plan.side = line - size + 1;
    if (plan.side < 2) continue;
    const double tiles = static_cast<double>(plan.batch) * plan.tiles_down() * plan.tiles_across();
    const double cycles = line * line *
                          (plan.phases * plan.phases * multiply_cycles(tiles, 1) +
                           tiles * (plan.channels + 2 * plan.columns()) / 4 * kTransformCycles);
    if (cycles < least) {
      least = 0.85 * cycles;
      best = plan;
    }
  }
  return best;
}

}  // namespace

std::optional<Plan> plan_forward(const Geometry& geometry, int out_channels) {
  if (!is_square(geometry) || geometry.width.stride != 1) return std::nullopt;
  const auto track = [](const Axis& axis) {
    return Track{
        .in = axis.in, .out = axis.out, .pad = axis.pad, .skipped = 0, .windows = axis.out};
  };
  return choose_tile({.transposed = false,
                      .batch = geometry.batch,
                      .channels = geometry.channels,
                      .out_channels = out_channels,
                      .filter_size = geometry.width.size,
                      .phases = 1,
                      .height = track(geometry.height),
                      .width = track(geometry.width)},
                     geometry);
}

std::optional<Plan> plan_transposed(const Geometry& geometry, int out_channels) {
  if (!is_square(geometry) || geometry.width.stride > kMostPhases) return std::nullopt;
  // Window q ends on the forward op's output q, and gives its padded inputs from q * stride on.
  const auto track = [](const Axis& axis) {
    const int skipped = axis.pad % axis.stride;
    return Track{.in = axis.out,
                 .out = axis.in,
                 .pad = (axis.size - 1) / axis.stride - axis.pad / axis.stride,
                 .skipped = skipped,
                 .windows = (skipped + axis.in - 1) / axis.stride + 1};
  };
  return choose_tile({.transposed = true,
                      .batch = geometry.batch,
                      .channels = out_channels,
                      .out_channels = geometry.channels,
                      .filter_size = geometry.width.size,
                      .phases = geometry.width.stride,
                      .height = track(geometry.height),
                      .width = track(geometry.width)},
                     geometry);
}

}  // namespace kestrel::winograd
