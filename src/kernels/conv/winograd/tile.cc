#include "kernels/conv/winograd/tile.h"

#include "kernels/conv/winograd/transforms.h"
#include "kernels/tile_width.h"

namespace kestrel::winograd {
namespace {

using namespace simd;

// One vector of channels, or two, at each point of a line.
template <int Points, int Vectors>
using Lines = std::array<Line<Points>, Vectors>;

template <int Points, int Vectors>
KESTREL_INLINE void read_point(Lines<Points, Vectors>& lines, int point, const float* from) {
  unroll<Vectors>([&](int j) { lines[j][point] = load(from + 4 * j); });
}

template <int Points, int Vectors>
KESTREL_INLINE void write_point(const Lines<Points, Vectors>& lines, int point, float* to) {
  unroll<Vectors>([&](int j) { store(to + 4 * j, lines[j][point]); });
}

// The pixels under a tile, by column.
template <int Points>
using Pixels = std::array<std::array<const float*, Points>, Points>;

// Writes the points of `lines` to where `place(point)` says.
template <int Points, int Vectors, class Place>
KESTREL_INLINE void write_points(const InputTransform<Points>& transform,
                                 Lines<Points, Vectors>& lines, const Place& place) {
  if constexpr (Points == 8) {
    transform(lines[0],
              [&](int i, F32 value) __attribute__((always_inline)) { store(place(i), value); });
  } else {
    unroll<Vectors>([&](int j) { lines[j] = transform(lines[j]); });
    unroll<Points>([&](int i) { write_point<Points, Vectors>(lines, i, place(i)); });
  }
}

template <int Points, int Vectors>
[[gnu::noinline]] void transform_channels(const Pixels<Points>& pixels, Range channels, float* to,
                                          int point_stride) {
  constexpr int kWidth = 4 * Vectors;
  const InputTransform<Points> transform;
  alignas(32) std::array<float, size_t{Points} * Points * kWidth> rows;
  for (int next = channels.begin; next < channels.end; next += kWidth) {
    const int channel = std::min(next, channels.end - kWidth);
    Lines<Points, Vectors> lines;
#pragma clang loop unroll(disable)
    for (int column = 0; column < Points; ++column) {
      unroll<Points>([&](int i) {
        const float* from = pixels[column][i] + channel;
        pin(from);
        read_point<Points, Vectors>(lines, i, from);
      });
      float* slot = &rows[column * kWidth];
      pin(slot);
      write_points<Points, Vectors>(transform, lines,
                                    [&](int i) { return slot + i * Points * kWidth; });
    }
    float* out = to + channel;
    const float* row = rows.data();
#pragma clang loop unroll(disable)
    for (int y = 0; y < Points; ++y, row += Points * kWidth) {
      pin(row);
      unroll<Points>([&](int i) { read_point<Points, Vectors>(lines, i, row + i * kWidth); });
      write_points<Points, Vectors>(transform, lines, [&](int) {
        pin(out);
        return std::exchange(out, out + point_stride);
      });
    }
  }
}

template <int Points>
void transform_input(const Tiling& tiling, const float* in, Corner corner, const float* zeros,
                     float* to, int point_stride) {
  const Track& height = tiling.height;
  const Track& width = tiling.width;
  const int channels = tiling.channels;
  Pixels<Points> pixels;
#pragma clang loop unroll(disable)
  for (int row = 0; row < Points; ++row) {
    const int y = corner.y - height.pad + row;
    for (int column = 0; column < Points; ++column) {
      const int x = corner.x - width.pad + column;
      const bool inside = y >= 0 && y < height.in && x >= 0 && x < width.in;
      pixels[column][row] =
          inside ? in + ((corner.image * height.in + y) * width.in + x) * channels : zeros;
    }
  }
  int paired = 0;
  // The registers have no room for pairs of eight points.
  if constexpr (Points < 8) {
    paired = paired_channels(channels);
    if (paired > 0) transform_channels<Points, 2>(pixels, {0, paired}, to, point_stride);
  }
  if (paired < channels)
    transform_channels<Points, 1>(pixels, {paired, channels}, to, point_stride);
}

// Where the outputs of one phase of a tile go.
struct Targets {
  Range rows;  // those that lie inside the result
  Range columns;
  int pixel;  // of the first of them
  int row_stride;
  int column_stride;
};

Targets targets_of(const Tiling& tiling, Corner corner, int phase_y, int phase_x) {
  const int stride = tiling.phases;
  const int y = corner.y * stride + phase_y - tiling.height.skipped;
  const int x = corner.x * stride + phase_x - tiling.width.skipped;
  const auto inside = [&](int start, int count) {
    const bool whole = start + (tiling.side - 1) * stride < count;
    return Range{start < 0 ? 1 : 0, whole ? tiling.side : ceil_div(count - start, stride)};
  };
  const int first_row = corner.image * tiling.height.out + (y < 0 ? y + stride : y);
  return {inside(y, tiling.height.out), inside(x, tiling.width.out),
          first_row * tiling.width.out + (x < 0 ? x + stride : x), stride * tiling.width.out,
          stride};
}

// Returns whether all sums are finite.
template <int Points, int Side, int Vectors>
bool transform_output(const float* from, int point_stride, int channels, Range part,
                      const Targets& targets, const Epilogue& epilogue, float* out) {
  constexpr int kWidth = 4 * Vectors;
  // A column outside the result is finished like the nearest inside it, and is stored in vain.
  std::array<int, Side> offsets;
  const auto [first, end] = targets.columns;
  unroll<Side>(
      [&](int i) { offsets[i] = (std::clamp(i, first, end - 1) - first) * targets.column_stride; });
  const OutputTransform<Points, Side> transform;
  alignas(32) std::array<float, size_t{Side} * Points * kWidth> rows;
  alignas(32) std::array<float, kWidth> totals{};
  alignas(32) std::array<float, kWidth> unused;
  for (int next = part.begin; next < part.end; next += kWidth) {
    const int channel = std::min(next, part.end - kWidth);
    Lines<Points, Vectors> lines;
    Lines<Side, Vectors> reduced;
#pragma clang loop unroll(disable)
    for (int column = 0; column < Points; ++column) {
      const float* in = from + column * point_stride + channel;
      unroll<Points>([&](int i) {
        pin(in += i > 0 ? Points * point_stride : 0);
        read_point<Points, Vectors>(lines, i, in);
      });
      unroll<Vectors>([&](int j) { reduced[j] = transform(lines[j]); });
      float* slot = &rows[column * kWidth];
      pin(slot);
      unroll<Side>(
          [&](int i) { write_point<Side, Vectors>(reduced, i, slot + i * Points * kWidth); });
    }
#pragma clang loop unroll(disable)
    for (int y = targets.rows.begin, pixel = targets.pixel; y < targets.rows.end;
         ++y, pixel += targets.row_stride) {
      const float* row = &rows[y * Points * kWidth];
      float* total = totals.data();
      pin(row);
      pin(total);
      unroll<Points>([&](int i) { read_point<Points, Vectors>(lines, i, row + i * kWidth); });
      Lines<1, Vectors> sum;
      read_point<1, Vectors>(sum, 0, total);
      std::array<std::array<F32, Vectors>, Side> sums;
      unroll<Vectors>([&](int j) {
        reduced[j] = transform(lines[j]);
        F32 row_total = sums[0][j] = reduced[j][0];
        unroll<Side - 1>([&](int i) { row_total += sums[i + 1][j] = reduced[j][i + 1]; });
        pin(sum[j][0] += row_total * 0.0F);
      });
      write_point<1, Vectors>(sum, 0, total);
      const auto pixel_of = [&](int i) { return pixel + offsets[i]; };
      epilogue.finish(sums, channel, pixel_of);
      unroll<Side>([&](int i) {
        const bool is_inside = i == 0 ? first == 0 : i < end;
        float* to = is_inside ? out + pixel_of(i) * channels + channel : unused.data();
        pin(to);
        unroll<Vectors>([&](int j) { store(to + 4 * j, sums[i][j]); });
      });
    }
  }
  return !any(load(totals.data()) + load(&totals[kWidth - 4]) != 0.0F);
}

template <int Vectors>
auto output_kernel(const Tiling& tiling) {
  if (tiling.line() == 8) return transform_output<8, 4, 1>;
  if (tiling.line() == 4) {
    return tiling.side == 2 ? transform_output<4, 2, Vectors> : transform_output<4, 3, Vectors>;
  }
  return tiling.side == 2   ? transform_output<6, 2, Vectors>
         : tiling.side == 4 ? transform_output<6, 4, Vectors>
                            : transform_output<6, 5, Vectors>;
}

// Only a forward convolution has a tail, so a tile's columns are neighbours.
void apply_tail(const Tail& tail, const Targets& targets, int channels, Range part, float* out) {
  const int run = part.size() == channels ? targets.columns.size() : 1;
  for (int y = 0; y < targets.rows.size(); ++y) {
    for (int x = 0; x < targets.columns.size(); x += run) {
      tail.apply(out + (targets.pixel + y * targets.row_stride + x) * channels + part.begin,
                 run * part.size());
    }
  }
}

}  // namespace

void read_tile(const Tiling& tiling, Corner corner, const float* in, const float* zeros, float* to,
               int point_stride) {
  const auto transform = tiling.line() == 4   ? transform_input<4>
                         : tiling.line() == 6 ? transform_input<6>
                                              : transform_input<8>;
  transform(tiling, in, corner, zeros, to, point_stride);
}

bool write_tile(const Tiling& tiling, Corner corner, Range channels, const float* from,
                int point_stride, const Epilogue& epilogue, float* out) {
  const int paired = channels.begin + (tiling.line() < 8 ? paired_channels(channels.size()) : 0);
  from -= channels.begin;
  bool finite = true;
  for (int y = 0; y < tiling.phases; ++y) {
    for (int x = 0; x < tiling.phases; ++x, from += tiling.out_channels) {
      const Targets targets = targets_of(tiling, corner, y, x);
      if (targets.rows.size() <= 0 || targets.columns.size() <= 0) continue;
      const auto transform = [&](auto kernel, Range part) {
        if (part.size() == 0) return;
        finite &= kernel(from, point_stride, tiling.out_channels, part, targets, epilogue, out);
      };
      transform(output_kernel<2>(tiling), {channels.begin, paired});
      transform(output_kernel<1>(tiling), {paired, channels.end});
      if (epilogue.tail == nullptr) continue;
      apply_tail(*epilogue.tail, targets, tiling.out_channels, channels, out);
    }
  }
  return finite;
}

}  // namespace kestrel::winograd
