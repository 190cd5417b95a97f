#include "kernels/conv/winograd.h"

#include <atomic>

#include "kernels/conv/winograd_transforms.h"
#include "kernels/gemm/tiles.h"
#include "runtime/parallel.h"

namespace kestrel {
namespace {

using namespace simd;
using winograd::Line;

// What transforming one vector of channels costs at one point.
constexpr int kTransformCycles = 4;
// Tiles go through in chunks. A long one makes fewer passes over the weights, and a short one stays
// in the second-level cache.
constexpr int kChunkFloats = 96 << 10;
constexpr int kShortestChunk = 24;

// Writes the filter at each point as a packed matrix.
void transform_filter(const float* filter, int size, int points, const gemm::Panels& panels,
                      float* to) {
  std::array<std::array<F32, 5>, 6> factors;
  for (int point = 0; point < points; ++point) {
    for (int tap = 0; tap < size; ++tap) {
      factors[point][tap] = splat(winograd::filter_factor(points, size, point, tap));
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
        size == 3 ? transform.operator()<3>(from, out) : transform.operator()<5>(from, out);
      }
    }
  });
}

struct Corner {
  int image;
  int y;
  int x;
};

// Writes a tile's channels at each point, `point_step` floats apart.
template <int Points>
void transform_input(const Convolution& convolution, Corner corner, const float* zeros, float* to,
                     int point_step) {
  const auto& [batch, channels, depth, height, width] = convolution.geometry;
  std::array<std::array<const float*, Points>, Points> columns;
  for (int row = 0; row < Points; ++row) {
    const int y = corner.y - height.pad + row;
    for (int column = 0; column < Points; ++column) {
      const int x = corner.x - width.pad + column;
      const bool inside = y >= 0 && y < height.in && x >= 0 && x < width.in;
      columns[column][row] =
          inside ? convolution.in + ((corner.image * height.in + y) * width.in + x) * channels
                 : zeros;
    }
  }
  const winograd::InputTransform<Points> transform;
  std::array<Line<Points>, Points> rows;
  const int count = channels;
  for (int next = 0; next < count; next += 4) {
    const int channel = std::min(next, count - 4);
#pragma clang loop unroll(disable)
    for (int column = 0; column < Points; ++column) {
      Line<Points> line;
      unroll<Points>([&](int i) { line[i] = load(columns[column][i] + channel); });
      line = transform(line);
      F32* slot = &rows[0][column];
      pin(slot);
      unroll<Points>([&](int i) { slot[i * Points] = line[i]; });
    }
    float* out = to + channel;
#pragma clang loop unroll(disable)
    for (const Line<Points>& row : rows) {
      const Line<Points> line = transform(row);
      unroll<Points>([&](int i) {
        store(out, line[i]);
        pin(out += point_step);
      });
    }
  }
}

// Returns whether all sums are finite.
template <int Points, int Side>
bool transform_output(const Convolution& convolution, Corner corner, const float* from,
                      int point_step) {
  const Axis& height = convolution.geometry.height;
  const int width = convolution.geometry.width.out;
  const int channels = convolution.out_channels;
  const Epilogue& epilogue = convolution.epilogue;
  const int first_pixel = (corner.image * height.out + corner.y) * width + corner.x;
  const int row_count = std::min(Side, height.out - corner.y);
  // Outputs beyond the row's end are stored on its last one, before that is itself stored.
  const int last = std::min(Side, width - corner.x) - 1;
  const winograd::OutputTransform<Points, Side> transform;
  std::array<Line<Points>, Side> rows;
  F32 total{};
  for (int next = 0; next < channels; next += 4) {
    const int channel = std::min(next, channels - 4);
#pragma clang loop unroll(disable)
    for (int column = 0; column < Points; ++column) {
      Line<Points> line;
      const float* in = from + column * point_step + channel;
      unroll<Points>([&](int i) {
        if (i > 0) pin(in += Points * point_step);
        line[i] = load(in);
      });
      const Line<Side> reduced = transform(line);
      F32* slot = &rows[0][column];
      pin(slot);
      unroll<Side>([&](int i) { slot[i * Points] = reduced[i]; });
    }
    const F32 bias = load(epilogue.bias + channel);
#pragma clang loop unroll(disable)
    for (int row = 0, pixel = first_pixel; row < row_count; ++row, pixel += width) {
      const Line<Side> line = transform(rows[row]);
      std::array<std::array<F32, 1>, Side> sums;
      F32 row_total = line[0];
      unroll<Side>([&](int i) {
        if (i > 0) row_total += line[i];
        sums[i][0] = line[i] + bias;
      });
      total += row_total;
      const auto pixel_of = [&](int i) { return pixel + std::min(i, last); };
      epilogue.finish(sums, channel, pixel_of);
      unroll<Side>([&](int i) {
        store(convolution.out + pixel_of(Side - 1 - i) * channels + channel, sums[Side - 1 - i][0]);
      });
    }
  }
  return !any(total * 0.0F != 0.0F);
}

int count_tiles(const Geometry& geometry, int side) {
  return geometry.batch * ceil_div(geometry.height.out, side) * ceil_div(geometry.width.out, side);
}

}  // namespace

int winograd_tile(const Geometry& geometry, int out_channels) {
  // Reading a float of weights from beyond the caches costs as much as this many rows do.
  constexpr int kRowsPerRead = 6;
  // Below this, some tens of microseconds are not worth giving up exact sums of small integers.
  constexpr int kFewestCycles = 150'000;
  const int size = geometry.width.size;
  const int channels = geometry.channels;
  const auto plain = [&](const Axis& axis) {
    return axis.size == size && axis.stride == 1 && axis.dilation == 1;
  };
  const Axis& depth = geometry.depth;
  if ((size != 3 && size != 5) || !plain(geometry.height) || !plain(geometry.width) ||
      depth.in != 1 || depth.out != 1 || depth.size != 1 || depth.pad != 0 || channels < 8 ||
      out_channels < 4 || int64_t{channels} * out_channels > (1 << 20)) {
    return 0;
  }
  const auto multiply_cycles = [&](double rows) {
    return (rows + kRowsPerRead) * channels * out_channels / gemm::kProductsPerCycle;
  };
  const auto taps_inside = [](const Axis& axis) {
    int sum = 0;
    for (int tap = 0; tap < axis.size; ++tap) sum += axis.outputs(tap).size();
    return static_cast<double>(sum) / axis.size;
  };
  // It must win clearly, to be worth its memory and its rounding.
  double least =
      0.75 * size * size *
      multiply_cycles(geometry.batch * taps_inside(geometry.height) * taps_inside(geometry.width));
  if (least < kFewestCycles) return 0;
  int best = 0;
  for (int side = 2; side + size - 1 <= 6; side += 2) {
    const int points = (side + size - 1) * (side + size - 1);
    const double tiles = count_tiles(geometry, side);
    const double cycles = points * (multiply_cycles(tiles) +
                                    tiles * (channels + 2 * out_channels) / 4 * kTransformCycles);
    if (cycles < least) {
      least = 0.85 * cycles;
      best = side;
    }
  }
  return best;
}

bool convolve_winograd(const Convolution& convolution, int side) {
  const Geometry& geometry = convolution.geometry;
  const int size = geometry.width.size;
  const int line = side + size - 1;
  const int points = line * line;
  const int channels = geometry.channels;
  const int out_channels = convolution.out_channels;
  const int widest = std::max(channels, out_channels);
  const gemm::Panels panels(channels, out_channels);
  const float* filter = convolution.filter.packings.floats(
      PackingKind::kWinograd, {size, side, channels, out_channels}, points * panels.floats(),
      [&](float* to) { transform_filter(convolution.filter.data, size, line, panels, to); });
  const auto read = line == 4 ? transform_input<4> : transform_input<6>;
  const auto write = line == 4   ? transform_output<4, 2>
                     : side == 2 ? transform_output<6, 2>
                                 : transform_output<6, 4>;

  const int tiles = count_tiles(geometry, side);
  const int across = ceil_div(geometry.width.out, side);
  const int down = ceil_div(geometry.height.out, side);
  const auto corner_of = [&](int tile) {
    return Corner{tile / across / down, tile / across % down * side, tile % across * side};
  };
  const int64_t point_cycles = panels.floats() / gemm::kProductsPerCycle;
  const int threads = threads_for(points * point_cycles * tiles);
  // With too few tiles to go round, the threads share each stage of a chunk instead.
  const bool shared = threads > 1 && tiles < threads * kShortestChunk / 2;
  int chunks = ceil_div(tiles, std::max(kShortestChunk, kChunkFloats / points / widest));
  if (!shared) chunks = round_up(chunks, threads);
  const int chunk = round_up(ceil_div(tiles, chunks), gemm::kTileRows);
  chunks = ceil_div(tiles, chunk);

  // Each point has a slot, an odd number of cache lines long so that the points do not evict each
  // other. One thread writes each product over the inputs of the point before.
  const int slot = round_up(chunk * widest, 32) + 16;
  const int gap = shared ? points : 1;
  const int64_t scratch_step = int64_t{slot} * (points + gap);
  const Buffer scratch = Buffer::of<float>(scratch_step * (shared ? 1 : thread_count()));
  const Buffer zeros = Buffer::zeros<float>(widest);
  const Epilogue nothing{.bias = zeros.as<float>()};
  std::atomic<bool> finite = true;

  const auto stage = [&](int count, int64_t cycles, FunctionRef<void(int)> item) {
    const auto items = [&](int begin, int end, int) {
      for (int i = begin; i < end; ++i) item(i);
    };
    shared ? parallel_for(count, cycles, items) : items(0, count, 0);
  };
  const auto run_chunks = [&](int begin, int end, int thread) {
    float* const products = scratch.as<float>() + thread * scratch_step;
    float* const inputs = products + gap * slot;
    for (int first = begin * chunk; first < end * chunk && finite; first += chunk) {
      const int count = std::min(chunk, tiles - first);
      stage(count, points * channels, [&](int i) {
        read(convolution, corner_of(first + i), zeros.as<float>(), inputs + i * channels, slot);
      });
      stage(points, count * point_cycles, [&](int point) {
        gemm::multiply_dense(inputs + point * slot, count,
                             {filter + point * panels.floats(), panels}, nothing,
                             products + point * slot);
      });
      stage(count, points * out_channels, [&](int i) {
        if (!write(convolution, corner_of(first + i), products + i * out_channels, slot)) {
          finite = false;
        }
      });
    }
  };
  shared ? run_chunks(0, chunks, 0)
         : parallel_for(chunks, points * point_cycles * chunk, run_chunks);
  return finite;
}

}  // namespace kestrel
