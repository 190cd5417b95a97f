// A filter's gradient is a sum over pixels of outer products. Channels-last tensors already have
// both factors contiguous, so a tile reads them in place, with no transposition or packing.
#include <numeric>
#include <span>

#include "kernels/gemm/long_sum.h"
#include "kernels/gemm/tiles.h"
#include "kernels/window/convolution_gradients.h"
#include "kernels/window/walk.h"
#include "runtime/parallel.h"

namespace kestrel {
namespace {

using namespace simd;

constexpr int kTileColumns = 8;
// Pixels go through in chunks that stay in the second-level cache, and that are short enough for
// registers to sum accurately. After every few chunks, the sums move into double precision.
constexpr int kChunkFloats = 32 << 10;
constexpr int kShortestChunk = 64;
constexpr int kChunksInFloats = 32;
constexpr int kMostLines = 64;
// The pixels are cut into shares, each with a copy of the sums. How they are cut changes the
// rounding, so it depends on the sizes alone. Threads also part along the columns.
constexpr int kMostShares = 8;
constexpr int kMostCopiedSums = 256 << 10;
constexpr int kFewestChunksInShare = 4;
// In cycles, for one chunk of a group of columns, within which there is no pause.
constexpr int kLongestTask = 8'000'000;

// A row of outputs, and the row of the input under one of its taps.
struct RowPair {
  const float* x;
  const float* dy;
};

// Sums over `pixels` pixels of each line. Distances count elements.
struct PixelLoop {
  std::span<const RowPair> lines;
  int pixels;
  int x_stride;
  int dy_stride;
  int tap_stride;
  int sums_pitch;
};

// A row of a tile is an input channel of a dense filter, or a tap of a depthwise one. Columns
// beyond the last channel read their neighbours, into sums that are never used.
template <bool kDepthwise, int Rows>
[[gnu::noinline]] void add_tile(const PixelLoop& loop, int x_offset, int dy_offset, float* sums) {
  std::array<std::array<F32, 2>, Rows> tile{};
  const int x_bytes = 4 * loop.x_stride;
  const int dy_bytes = 4 * loop.dy_stride;
  const int tap_bytes = 4 * loop.tap_stride;
  for (const RowPair& line : loop.lines) {
    const float* x = line.x + x_offset;
    const float* dy = line.dy + dy_offset;
#pragma clang loop unroll(disable)
    for (int count = loop.pixels; count > 0; --count) {
      std::array<F32, 2> gradients;
      unroll<2>([&](int j) { pin(gradients[j] = load(dy + 4 * j)); });
      const float* tap = x;
      unroll<Rows>([&](int i) {
        if (kDepthwise && i > 0) pin(tap = offset_bytes(tap, tap_bytes));
        unroll<2>([&](int j) {
          const F32 value = kDepthwise ? load(tap + 4 * j) : splat(x[i]);
          pin(tile[i][j] = madd(value, gradients[j], tile[i][j]));
        });
      });
      pin(x = offset_bytes(x, x_bytes));
      pin(dy = offset_bytes(dy, dy_bytes));
    }
  }
  const int pitch = loop.sums_pitch;
  unroll<Rows>([&](int i) {
    unroll<2>([&](int j) { store(sums + 4 * j, load(sums + 4 * j) + tile[i][j]); });
    pin(sums += pitch);
  });
}

using TileAdder = void (*)(const PixelLoop&, int, int, float*);

// By the number of rows, from 1.
template <bool kDepthwise, int Rows>
constexpr auto kKernels = []<int... I>(std::integer_sequence<int, I...>) {
  return std::array<TileAdder, Rows>{add_tile<kDepthwise, I + 1>...};
}(std::make_integer_sequence<int, Rows>{});

Range part_of(int64_t whole, int index, int parts) {
  return {static_cast<int>(whole * index / parts), static_cast<int>(whole * (index + 1) / parts)};
}

struct FilterGradient final : Kernel {
  Geometry g;
  bool depthwise;
  int columns;
  int pitch = round_up(columns, kTileColumns);
  int rows_per_tap = depthwise ? 1 : g.channels;
  std::vector<Span> spans = spans_of_row(g);
  int filter_rows = g.taps() * rows_per_tap;
  int64_t sum_count = int64_t{filter_rows} * pitch;
  int64_t cycles = sum_count * g.out_pixels() / gemm::kProductsPerCycle;
  // A chunk is some whole rows of outputs, or a part of one.
  int chunk_pixels =
      std::clamp(kChunkFloats / (g.channels + columns), kShortestChunk, gemm::kLongestPiece);
  int chunks_across = ceil_div(g.width.out, gemm::kLongestPiece);
  int chunk_rows = std::clamp(chunk_pixels / g.width.out, 1, kMostLines);
  int chunks = ceil_div(out_rows(g), chunk_rows) * chunks_across;
  int shares = static_cast<int>(std::clamp<int64_t>(
      std::min<int64_t>(chunks / kFewestChunksInShare, kMostCopiedSums / sum_count), 1,
      kMostShares));
  int groups_for_threads = threads_for(cycles) / std::gcd(threads_for(cycles), shares);
  int groups = static_cast<int>(std::min<int64_t>(
      groups_for_threads * (cycles / chunks / kLongestTask + 1), pitch / kTileColumns));
  int longest_share = ceil_div(chunks, shares);
  bool is_long = longest_share > kChunksInFloats;
  ScratchArray<float> all_sums = scratch.reserve<float>(sum_count * shares);
  ScratchArray<double> all_totals = scratch.reserve<double>(is_long ? sum_count * shares : 0);

  KESTREL_COLD FilterGradient(const Geometry& geometry, bool is_depthwise, int out_channels)
      : g(geometry), depthwise(is_depthwise), columns(out_channels) {
    table_bytes = std::span(spans).size_bytes();
  }

  // Adds to the sums of one row of the window.
  void add_lines(std::span<const RowPair> lines, Range across, Range panels, float* sums) const {
    const auto kernels = depthwise ? std::span<const TileAdder>(kKernels<true, 3>)
                                   : std::span<const TileAdder>(kKernels<false, gemm::kTileRows>);
    for (const auto& [whole, taps, stride] : spans) {
      const Range outputs{std::max(whole.begin, across.begin), std::min(whole.end, across.end)};
      if (outputs.begin >= outputs.end) continue;
      const int first = taps.offset + (outputs.begin - whole.begin) * stride;
      const PixelLoop loop{lines, outputs.size(), stride, columns, taps.stride, pitch};
      // The rows of a tile are evenly spaced, which the channels of dilated taps are not.
      const int joined = depthwise || g.width.dilation == 1 ? taps.count : 1;
      const int rows = joined * rows_per_tap;
      for (int tap = 0; tap < taps.count; tap += joined) {
        for (int row = 0, count = 0; row < rows; row += count) {
          // The last two tiles share their rows evenly, since a very short tile is slow.
          count = std::min(rows - row, static_cast<int>(kernels.size()));
          if (rows - row > count) count = std::min(count, (rows - row + 1) / 2);
          const int x_offset = first + (depthwise ? row * taps.stride : tap * taps.stride + row);
          float* const to = sums + ((taps.first + tap) * rows_per_tap + row) * pitch;
          for (int panel = panels.begin; panel < panels.end; ++panel) {
            const int column = panel * kTileColumns;
            kernels[count - 1](loop, x_offset + (depthwise ? column : 0),
                               outputs.begin * columns + column, to + column);
          }
        }
      }
    }
  }

  void add_chunk(const float* x, const float* dy, int chunk, Range panels, float* sums) const {
    const int top = chunk / chunks_across * chunk_rows;
    const int left = chunk % chunks_across * gemm::kLongestPiece;
    const Range rows{top, std::min(out_rows(g), top + chunk_rows)};
    struct OutputRow {
      int image;
      int z;
      int y;
    };
    std::array<OutputRow, kMostLines> corners;
    for (int row = rows.begin; row < rows.end; ++row) {
      const int plane = row / g.height.out;
      corners[row - rows.begin] = {plane / g.depth.out, plane % g.depth.out, row % g.height.out};
    }
    std::array<RowPair, kMostLines> lines;
    for (int i = 0; i < g.depth.size * g.height.size; ++i) {
      const int depth_tap = i / g.height.size;
      const int height_tap = i % g.height.size;
      size_t count = 0;
      for (int row = rows.begin; row < rows.end; ++row) {
        const OutputRow& corner = corners[row - rows.begin];
        const int z = g.depth.position(corner.z, depth_tap);
        const int y = g.height.position(corner.y, height_tap);
        if (z < 0 || z >= g.depth.in || y < 0 || y >= g.height.in) continue;
        const int source = (corner.image * g.depth.in + z) * g.height.in + y;
        lines[count++] = {x + source * g.width.in * g.channels, dy + row * g.width.out * columns};
      }
      if (count == 0) continue;
      add_lines({lines.data(), count}, {left, left + gemm::kLongestPiece}, panels,
                sums + i * g.width.size * rows_per_tap * pitch);
    }
  }

  // `part` counts the chunks of the share.
  void sum_share(const Operands& operands, int share, Range panels, Range part) const {
    float* const sums = all_sums.in(operands) + share * sum_count;
    double* const totals = all_totals.in(operands) + (is_long ? share * sum_count : 0);
    const auto for_each_sum = [&](const auto& visit) {
      for (int row = 0; row < filter_rows; ++row) {
        for (int i = panels.begin * kTileColumns; i < panels.end * kTileColumns; ++i) {
          visit(row * pitch + i);
        }
      }
    };
    if (part.begin == 0) for_each_sum([&](int i) { sums[i] = 0; });
    if (part.begin == 0 && is_long) for_each_sum([&](int i) { totals[i] = 0; });
    const Range own = part_of(chunks, share, shares);
    for (int chunk = own.begin + part.begin; chunk < std::min(own.end, own.begin + part.end);
         ++chunk) {
      add_chunk(operands.in<float>(0), operands.in<float>(1), chunk, panels, sums);
      if (is_long && (own.end - 1 - chunk) % kChunksInFloats == 0) {
        for_each_sum([&](int i) { totals[i] += std::exchange(sums[i], 0.0F); });
      }
    }
    if (is_long && part.end == longest_share) {
      for_each_sum([&](int i) { sums[i] = static_cast<float>(totals[i]); });
    }
  }

  void run(const Operands& operands) const override {
    const auto sum = [&](int task, Range part) {
      sum_share(operands, task / groups, part_of(pitch / kTileColumns, task % groups, groups),
                part);
    };
    parallel_in_pieces(shares * groups, longest_share, cycles / chunks / groups + 1, sum);

    float* const dfilter = operands.out<float>();
    const float* const sums = all_sums.in(operands);
    parallel_for(filter_rows, int64_t{pitch} * shares, [&](int begin, int end, int /*thread*/) {
      for (int row = begin; row < end; ++row) {
        for (int column = 0; column < columns; column += 4) {
          F32 sum{};
#pragma clang loop unroll(disable)
          for (int share = 0; share < shares; ++share) {
            sum += load(sums + share * sum_count + row * pitch + column);
          }
          store_lanes(dfilter + row * columns + column, sum, std::min(4, columns - column));
        }
      }
    });
  }
};

}  // namespace

KESTREL_COLD KernelPtr prepare_filter_gradient(const Geometry& geometry, int out_channels) {
  return std::make_unique<FilterGradient>(geometry, false, out_channels);
}

KESTREL_COLD KernelPtr prepare_depthwise_filter_gradient(const Geometry& geometry) {
  return std::make_unique<FilterGradient>(geometry, true, geometry.channels);
}

}  // namespace kestrel
