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
// The matrix of one point of a band stays in the second-level cache.
constexpr int kMostWeightsPerBandPoint = 1 << 16;

bool is_flat_and_undilated(const Geometry& geometry) {
  const auto& [batch, channels, depth, height, width] = geometry;
  return depth.in == 1 && depth.is_pointwise() && height.dilation == 1 && width.dilation == 1;
}

bool is_square(const Geometry& geometry) {
  return is_flat_and_undilated(geometry) && geometry.height.size == geometry.width.size &&
         geometry.height.stride == geometry.width.stride;
}

KESTREL_COLD int64_t taps_inside(const Axis& axis) {
  int64_t sum = 0;
  for (int tap = 0; tap < axis.size; ++tap) sum += axis.outputs(tap).size();
  return sum;
}

double product_cycles(double rows, double matrices, int channels, int out_channels) {
  return (rows + kRowsPerRead * matrices) * channels * out_channels / gemm::kProductsPerCycle;
}

// The method must win clearly over direct convolution, to be worth its memory and its rounding.
KESTREL_COLD double cycles_to_beat(const Geometry& geometry, int out_channels) {
  const double rows = static_cast<double>(taps_inside(geometry.height)) * geometry.batch *
                      static_cast<double>(taps_inside(geometry.width));
  return 0.75 * product_cycles(rows, geometry.taps(), geometry.channels, out_channels);
}

KESTREL_COLD std::optional<Tiling> choose_tile(Tiling tiling, const Geometry& geometry) {
  const int size = tiling.window_size();
  if ((size != 2 && size != 3 && size != 5) || tiling.channels < 8 ||
      tiling.channels > kMostChannels || tiling.out_channels < 4 ||
      int64_t{tiling.channels} * tiling.columns() > kMostWeightsPerPoint) {
    return std::nullopt;
  }
  double least =
      cycles_to_beat(geometry, tiling.transposed ? tiling.channels : tiling.out_channels);
  if (least < kFewestCycles) return std::nullopt;
  std::optional<Tiling> best;
  // The largest tile rounds more, so that more outputs are computed again. A 3x3 filter gains too
  // little from it to pay for those.
  const bool may_be_large = !tiling.transposed && size == 5 &&
                            int64_t{64} * tiling.channels * tiling.columns() <= kMostKeptFloats;
  for (int line = 4; line <= (may_be_large ? 8 : 6); line += 2) {
    tiling.side = line - size + 1;
    if (tiling.side < 2) continue;
    const double tiles =
        static_cast<double>(tiling.batch) * tiling.tiles_down() * tiling.tiles_across();
    tiling.cycles = line * line *
                    (tiling.phases * tiling.phases *
                         product_cycles(tiles, 1, tiling.channels, tiling.out_channels) +
                     tiles * (tiling.channels + 2 * tiling.columns()) / 4 * kTransformCycles);
    if (tiling.cycles < least) {
      least = 0.85 * tiling.cycles;
      best = tiling;
    }
  }
  return best;
}

}  // namespace

KESTREL_COLD std::optional<Tiling> tile_forward(const Geometry& geometry, int out_channels) {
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

KESTREL_COLD std::optional<Tiling> tile_transposed(const Geometry& geometry, int out_channels) {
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

KESTREL_COLD bool prefers_bands(const Geometry& geometry, int out_channels,
                                const std::optional<Tiling>& tiling) {
  const auto& [batch, channels, depth, height, width] = geometry;
  const int64_t terms = int64_t{width.size} * channels;
  if (!is_flat_and_undilated(geometry) || height.stride != 1 || width.stride > width.size ||
      (height.size != 3 && height.size != 5) || channels < 4 || terms > kMostChannels ||
      out_channels < 4 || terms * out_channels > kMostWeightsPerBandPoint) {
    return false;
  }
  const double bands =
      static_cast<double>(batch) * ceil_div(height.out, kBandRows - height.size + 1);
  // The screen's work on a pixel is that of some 16 more channels.
  const int vectors = (width.stride * (channels + 16) + out_channels) / 4;
  const double cycles = kBandRows * bands *
                        (product_cycles(width.out, 1, static_cast<int>(terms), out_channels) +
                         static_cast<double>(width.out) * vectors * kTransformCycles / 2);
  const double least = cycles_to_beat(geometry, out_channels);
  return least >= kFewestCycles && cycles < (tiling ? 0.95 * tiling->cycles : least);
}

}  // namespace kestrel::winograd
