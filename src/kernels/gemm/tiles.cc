#include "kernels/gemm/tiles.h"

namespace kestrel::gemm {
namespace {

using namespace simd;

// Node 20, which has no FMA, moves all loads of an unrolled loop to its front, and then spills.
constexpr int kUnroll = kFusedMultiplyAdd ? 4 : 1;

struct TileRows {
  std::array<const float*, kTileRows> left;
  std::array<int, kTileRows> pixel;
};

template <int Rows>
KESTREL_INLINE void advance(std::array<const float*, Rows>& left, int elements) {
  unroll<Rows>([&](int i) { pin(left[i] += elements); });
}

// `Vectors` is a panel's width over 4.
template <int Rows, int Vectors>
[[gnu::noinline]] void multiply_panels(const Pass& pass, const TileRows& rows, int first_panel,
                                       int last_panel) {
  using Sums = std::array<std::array<F32, Vectors>, Rows>;
  constexpr int kWidth = 4 * Vectors;
  // With few sums each multiply-add would wait for the one before, so two sets take turns.
  constexpr int kSets = Rows * Vectors <= 4 ? 2 : 1;
  constexpr int kSteps = std::max(kUnroll, kSets);
  const Panels& panels = pass.right.panels;
  const float* panel = pass.right.data + panels.offset(first_panel);
  int next_column = panels.first_column(first_panel);

  for (int count = last_panel - first_panel; count > 0; --count) {
    const int column = std::min(next_column, panels.columns() - kWidth);
    next_column += kWidth;
    const float* right = std::exchange(panel, panel + kWidth * panels.depth());
    std::array<Sums, kSets> sets{};
    Sums& sums = sets[0];
    const float* bias = pass.epilogue.bias + column;
    std::array<const float*, Rows> left;
    unroll<Rows>([&](int i) {
      left[i] = rows.left[i];
      unroll<Vectors>([&](int j) { sums[i][j] = load(bias + 4 * j); });
    });

    const auto step = [&](int k) __attribute__((always_inline)) {
      std::array<F32, Vectors> weights;
      unroll<Vectors>([&](int j) { pin(weights[j] = load(right + k * kWidth + 4 * j)); });
      unroll<Rows>([&](int i) {
        const F32 value = splat(left[i][k]);
        auto& row = sets[k % kSets][i];
        unroll<Vectors>([&](int j) { pin(row[j] = madd(value, weights[j], row[j])); });
      });
    };
    for (const Segment& segment : pass.segments) {
      advance<Rows>(left, segment.left_skip);
      right += segment.right_skip * kWidth;
      int length = segment.length;
#pragma clang loop unroll(disable)
      for (; length >= kSteps; length -= kSteps) {
        unroll<kSteps>(step);
        advance<Rows>(left, kSteps);
        pin(right += kSteps * kWidth);
      }
#pragma clang loop unroll(disable)
      for (; length > 0; --length) {
        step(0);
        advance<Rows>(left, 1);
        pin(right += kWidth);
      }
    }

    if constexpr (kSets > 1) {
      unroll<Rows>([&](int i) { unroll<Vectors>([&](int j) { sums[i][j] += sets[1][i][j]; }); });
    }
    pass.epilogue.finish(sums, column, [&](int i) { return rows.pixel[i]; });
    float* const out = pass.out + column;
    const int stride = panels.columns();
    unroll<Rows>([&](int i) {
      float* row = out + rows.pixel[i] * stride;
      pin(row);
      unroll<Vectors>([&](int j) { store(row + 4 * j, sums[i][j]); });
    });
  }
}

// For panels of one column, the vectors run along the sum.
template <int Rows>
[[gnu::noinline]] void multiply_columns(const Pass& pass, const TileRows& rows) {
  const Panels& panels = pass.right.panels;
  for (int column = pass.panels.begin; column < pass.panels.end; ++column) {
    const float* right = pass.right.data + column * panels.depth();
    std::array<std::array<F32, 1>, Rows> sums{};
    std::array<const float*, Rows> left;
    unroll<Rows>([&](int i) { left[i] = rows.left[i]; });
    const auto step = [&](int count, const auto& read) __attribute__((always_inline)) {
      const F32 weights = read(right);
      unroll<Rows>([&](int i) { pin(sums[i][0] = madd(read(left[i]), weights, sums[i][0])); });
      advance<Rows>(left, count);
      right += count;
    };
    for (const Segment& segment : pass.segments) {
      advance<Rows>(left, segment.left_skip);
      right += segment.right_skip;
      int length = segment.length;
#pragma clang loop unroll(disable)
      for (; length >= 4; length -= 4) step(4, [](const float* from) { return load(from); });
      if (length == 0) continue;
      // Both sides are masked, since what lies beyond either may be NaN.
      const I32 mask = I32{0, 1, 2, 3} < length;
      step(length, [&](const float* from) { return as<F32>(as<I32>(load(from)) & mask); });
    }
    const F32 bias = load(pass.epilogue.bias + column);
    unroll<Rows>([&](int i) { sums[i][0] = sum_lanes(sums[i][0]) + bias; });
    pass.epilogue.finish(sums, column, [&](int i) { return rows.pixel[i]; });
    unroll<Rows>(
        [&](int i) { pass.out[rows.pixel[i] * panels.columns() + column] = sums[i][0][0]; });
  }
}

template <int Rows = kTileRows>
KESTREL_INLINE void multiply_tile(const Pass& pass, const TileRows& rows, int count) {
  if constexpr (Rows > 1) {
    if (count < Rows) return multiply_tile<Rows - 1>(pass, rows, count);
  }
  const Panels& panels = pass.right.panels;
  if (panels.columns() < 4) return multiply_columns<Rows>(pass, rows);
  const auto [first, last] = pass.panels;
  const int middle = std::clamp(panels.wide_count(), first, last);
  if (first < middle) multiply_panels<Rows, 2>(pass, rows, first, middle);
  if (middle < last) multiply_panels<Rows, 1>(pass, rows, middle, last);
}

}  // namespace

void multiply_rows(const Pass& pass, const float* left, int first_pixel, RowLoops loops,
                   Range iterations) {
  const RowLoops::Loop line = loops.take_innermost();
  const auto [left_step, pixel_step] = line.strides;
  int next_line = iterations.begin / line.count;
  int offset = 0;
  int pixel = 0;
  int left_in_line = 0;
  const auto start_line = [&](int skipped) {
    const auto start = loops.offsets(next_line++);
    offset = start[0] + skipped * left_step;
    pixel = first_pixel + start[1] + skipped * pixel_step;
    left_in_line = line.count - skipped;
  };
  start_line(iterations.begin % line.count);

  TileRows rows;
  const auto take_row = [&](int i) {
    rows.left[i] = left + offset;
    rows.pixel[i] = pixel;
    offset += left_step;
    pixel += pixel_step;
    --left_in_line;
  };
  for (int remaining = iterations.size(); remaining > 0;) {
    // The last two tiles share their rows evenly, since a very short tile is slow.
    const int count = remaining >= 2 * kTileRows ? kTileRows
                      : remaining > kTileRows    ? (remaining + 1) / 2
                                                 : remaining;
    if (count == kTileRows && left_in_line >= kTileRows) {
      unroll<kTileRows>(take_row);
    } else {
#pragma clang loop unroll(disable)
      for (int i = 0; i < count; ++i) {
        if (left_in_line == 0) start_line(0);
        take_row(i);
      }
    }
    multiply_tile(pass, rows, count);
    remaining -= count;
  }
}

void multiply_dense(const float* left, int rows, const PackedMatrix& right,
                    const Epilogue& epilogue, float* out) {
  const Segment whole{0, 0, right.panels.depth()};
  RowLoops loops;
  loops.add(rows, {whole.length, 1});
  multiply_rows({{&whole, 1}, right, {0, right.panels.count()}, epilogue, out}, left, 0, loops,
                {0, rows});
}

}  // namespace kestrel::gemm
