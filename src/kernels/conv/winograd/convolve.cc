#include "kernels/conv/winograd/convolve.h"

#include <atomic>

#include "kernels/conv/winograd/filter.h"
#include "kernels/conv/winograd/transforms.h"
#include "kernels/gemm/tiles.h"
#include "runtime/parallel.h"

namespace kestrel::winograd {
namespace {

using namespace simd;

// Tiles go through in chunks. A long one makes fewer passes over the weights, and a short one stays
// in the second-level cache.
constexpr int kChunkFloats = 96 << 10;
constexpr int kShortestChunk = 24;

// The first window of a tile.
struct Corner {
  int image;
  int y;
  int x;
};

// Writes a tile's channels at each point, `point_step` floats apart.
template <int Points>
void transform_input(const Plan& plan, const float* in, Corner corner, const float* zeros,
                     float* to, int point_step) {
  const Track& height = plan.height;
  const Track& width = plan.width;
  const int channels = plan.channels;
  std::array<std::array<const float*, Points>, Points> columns;
  for (int row = 0; row < Points; ++row) {
    const int y = corner.y - height.pad + row;
    for (int column = 0; column < Points; ++column) {
      const int x = corner.x - width.pad + column;
      const bool inside = y >= 0 && y < height.in && x >= 0 && x < width.in;
      columns[column][row] =
          inside ? in + ((corner.image * height.in + y) * width.in + x) * channels : zeros;
    }
  }
  const InputTransform<Points> transform;
  std::array<Line<Points>, Points> rows;
  for (int next = 0; next < channels; next += 4) {
    const int channel = std::min(next, channels - 4);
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

// Where the outputs of one phase of a tile go.
struct Targets {
  Range rows;  // those that lie inside the result
  Range columns;
  int pixel;  // of the first of them
  int row_step;
  int column_step;
};

Targets targets_of(const Plan& plan, Corner corner, int phase_y, int phase_x) {
  const int step = plan.phases;
  const int y = corner.y * step + phase_y - plan.height.skipped;
  const int x = corner.x * step + phase_x - plan.width.skipped;
  const auto inside = [&](int start, int count) {
    const bool whole = start + (plan.side - 1) * step < count;
    return Range{start < 0 ? 1 : 0, whole ? plan.side : ceil_div(count - start, step)};
  };
  const int first_row = corner.image * plan.height.out + (y < 0 ? y + step : y);
  return {inside(y, plan.height.out), inside(x, plan.width.out),
          first_row * plan.width.out + (x < 0 ? x + step : x), step * plan.width.out, step};
}

// Returns whether all sums are finite.
template <int Points, int Side>
bool transform_output(const Convolution& convolution, int channels, const Targets& targets,
                      const float* from, int point_step) {
  const Epilogue& epilogue = convolution.epilogue;
  // A column outside the result is finished like the nearest inside it, and is not stored.
  std::array<int, Side> offsets;
  const auto [first, end] = targets.columns;
  unroll<Side>(
      [&](int i) { offsets[i] = (std::clamp(i, first, end - 1) - first) * targets.column_step; });
  const OutputTransform<Points, Side> transform;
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
    for (int row = targets.rows.begin, pixel = targets.pixel; row < targets.rows.end;
         ++row, pixel += targets.row_step) {
      const Line<Side> line = transform(rows[row]);
      std::array<std::array<F32, 1>, Side> sums;
      F32 row_total = line[0];
      unroll<Side>([&](int i) {
        if (i > 0) row_total += line[i];
        sums[i][0] = line[i] + bias;
      });
      total += row_total;
      const auto pixel_of = [&](int i) { return pixel + offsets[i]; };
      epilogue.finish(sums, channel, pixel_of);
      unroll<Side>([&](int i) {
        if (i == 0 ? first == 0 : i < end)
          store(convolution.out + pixel_of(i) * channels + channel, sums[i][0]);
      });
    }
  }
  return !any(total * 0.0F != 0.0F);
}

auto output_kernel(const Plan& plan) {
  if (plan.line() == 4) return plan.side == 2 ? transform_output<4, 2> : transform_output<4, 3>;
  return plan.side == 2   ? transform_output<6, 2>
         : plan.side == 4 ? transform_output<6, 4>
                          : transform_output<6, 5>;
}

}  // namespace

bool convolve(const Convolution& convolution, const Plan& plan) {
  const int side = plan.side;
  const int points = plan.line() * plan.line();
  const int channels = plan.channels;
  const int columns = plan.columns();
  const int widest = std::max(channels, columns);
  const gemm::Panels panels(channels, columns);
  const float* filter = packed_filter(convolution.filter, plan, panels);
  const auto read = plan.line() == 4 ? transform_input<4> : transform_input<6>;
  const auto write = output_kernel(plan);

  const int across = plan.tiles_across();
  const int down = plan.tiles_down();
  const int tiles = plan.batch * down * across;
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

  const auto write_tile = [&](Corner corner, const float* from) {
    for (int y = 0; y < plan.phases; ++y) {
      for (int x = 0; x < plan.phases; ++x, from += plan.out_channels) {
        const Targets targets = targets_of(plan, corner, y, x);
        if (targets.rows.size() <= 0 || targets.columns.size() <= 0) continue;
        if (!write(convolution, plan.out_channels, targets, from, slot)) finite = false;
      }
    }
  };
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
        read(plan, convolution.in, corner_of(first + i), zeros.as<float>(), inputs + i * channels,
             slot);
      });
      stage(points, count * point_cycles, [&](int point) {
        gemm::multiply_dense(inputs + point * slot, count,
                             {filter + point * panels.floats(), panels}, nothing,
                             products + point * slot);
      });
      stage(count, points * columns,
            [&](int i) { write_tile(corner_of(first + i), products + i * columns); });
    }
  };
  shared ? run_chunks(0, chunks, 0)
         : parallel_for(chunks, points * point_cycles * chunk, run_chunks);
  return finite;
}

}  // namespace kestrel::winograd
