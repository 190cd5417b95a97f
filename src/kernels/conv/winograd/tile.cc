#include "kernels/conv/winograd/tile.h"

#include "kernels/conv/winograd/transforms.h"

namespace kestrel::winograd {
namespace {

using namespace simd;

template <int Points>
void transform_input(const Tiling& tiling, const float* in, Corner corner, const float* zeros,
                     float* to, int point_step) {
  const Track& height = tiling.height;
  const Track& width = tiling.width;
  const int channels = tiling.channels;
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

Targets targets_of(const Tiling& tiling, Corner corner, int phase_y, int phase_x) {
  const int step = tiling.phases;
  const int y = corner.y * step + phase_y - tiling.height.skipped;
  const int x = corner.x * step + phase_x - tiling.width.skipped;
  const auto inside = [&](int start, int count) {
    const bool whole = start + (tiling.side - 1) * step < count;
    return Range{start < 0 ? 1 : 0, whole ? tiling.side : ceil_div(count - start, step)};
  };
  const int first_row = corner.image * tiling.height.out + (y < 0 ? y + step : y);
  return {inside(y, tiling.height.out), inside(x, tiling.width.out),
          first_row * tiling.width.out + (x < 0 ? x + step : x), step * tiling.width.out, step};
}

// Returns whether all sums are finite.
template <int Points, int Side>
bool transform_output(const float* from, int point_step, int channels, const Targets& targets,
                      const Epilogue& epilogue, float* out) {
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
#pragma clang loop unroll(disable)
    for (int row = targets.rows.begin, pixel = targets.pixel; row < targets.rows.end;
         ++row, pixel += targets.row_step) {
      const Line<Side> line = transform(rows[row]);
      std::array<std::array<F32, 1>, Side> sums;
      F32 row_total = line[0];
      unroll<Side>([&](int i) {
        if (i > 0) row_total += line[i];
        sums[i][0] = line[i];
      });
      total += row_total;
      const auto pixel_of = [&](int i) { return pixel + offsets[i]; };
      epilogue.finish(sums, channel, pixel_of);
      unroll<Side>([&](int i) {
        if (i == 0 ? first == 0 : i < end)
          store(out + pixel_of(i) * channels + channel, sums[i][0]);
      });
    }
  }
  return !any(total * 0.0F != 0.0F);
}

auto output_kernel(const Tiling& tiling) {
  if (tiling.line() == 4) return tiling.side == 2 ? transform_output<4, 2> : transform_output<4, 3>;
  return tiling.side == 2   ? transform_output<6, 2>
         : tiling.side == 4 ? transform_output<6, 4>
                            : transform_output<6, 5>;
}

}  // namespace

void read_tile(const Tiling& tiling, Corner corner, const float* in, const float* zeros, float* to,
               int point_step) {
  const auto transform = tiling.line() == 4 ? transform_input<4> : transform_input<6>;
  transform(tiling, in, corner, zeros, to, point_step);
}

bool write_tile(const Tiling& tiling, Corner corner, const float* from, int point_step,
                const Epilogue& epilogue, float* out) {
  const auto transform = output_kernel(tiling);
  bool finite = true;
  for (int y = 0; y < tiling.phases; ++y) {
    for (int x = 0; x < tiling.phases; ++x, from += tiling.out_channels) {
      const Targets targets = targets_of(tiling, corner, y, x);
      if (targets.rows.size() <= 0 || targets.columns.size() <= 0) continue;
      finite &= transform(from, point_step, tiling.out_channels, targets, epilogue, out);
    }
  }
  return finite;
}

}  // namespace kestrel::winograd
