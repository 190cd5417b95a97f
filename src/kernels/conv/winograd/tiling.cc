#include "kernels/conv/winograd/tiling.h"

#include "kernels/gemm/tiles.h"

namespace kestrel::winograd {
namespace {

// What transforming one vector of channels costs at one point.
constexpr int kTransformCycles = 4;
// Reading a float of weights from beyond the caches costs as much as this many rows do.
constexpr int kRowsPerRead = 6;
// Below this, some tens of microseconds are not worth a second packing of the filter.
constexpr int kFewestCycles = 150'000;
constexpr int kMostPhases = 4;
// The transforms amplify the rounding of the sums over channels.
constexpr int kMostChannels = 2048;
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

std::optional<Tiling> choose_tile(Tiling tiling, const Geometry& geometry) {
  const int size = tiling.window_size();
  if ((size != 2 && size != 3 && size != 5) || tiling.channels < 8 ||
      tiling.channels > kMostChannels || tiling.out_channels < 4 ||
      int64_t{tiling.channels} * tiling.columns() > kMostWeightsPerPoint) {
    return std::nullopt;
  }
  const auto multiply_cycles = [&](double rows, double matrices) {
    return (rows + kRowsPerRead * matrices) * tiling.channels * tiling.out_channels /
           gemm::kProductsPerCycle;
  };
  const double direct_rows = static_cast<double>(taps_inside(geometry.height)) * tiling.batch *
                             static_cast<double>(taps_inside(geometry.width));
  // It must win clearly, to be worth its memory and its rounding.
  double least = 0.75 * multiply_cycles(direct_rows, geometry.taps());
  if (least < kFewestCycles) return std::nullopt;
  std::optional<Tiling> best;
  for (const int line : {4, 6}) {
    tiling.side = line - size + 1;
    if (tiling.side < 2) continue;
    const double tiles =
        static_cast<double>(tiling.batch) * tiling.tiles_down() * tiling.tiles_across();
    const double cycles = line * line *
                          (tiling.phases * tiling.phases * multiply_cycles(tiles, 1) +
                           tiles * (tiling.channels + 2 * tiling.columns()) / 4 * kTransformCycles);
    if (cycles < least) {
      least = 0.85 * cycles;
      best = tiling;
    }
  }
  return best;
}

}  // namespace

std::optional<Tiling> tile_forward(const Geometry& geometry, int out_channels) {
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

std::optional<Tiling> tile_transposed(const Geometry& geometry, int out_channels) {
  if (!is_square(geometry) || geometry.width.stride > kMostPhases) return std::nullopt;
  // Phases with fewer taps would be filled up with zeros, for which the error bound fails.
  if (geometry.width.size % geometry.width.stride != 0) return std::nullopt;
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
