#include "kernels/gemm/tiles.h"

#include "kernels/gemm/long_sum.h"

namespace kestrel::gemm {
namespace {

using namespace simd;

// Node 20, which has no FMA, moves all loads of an unrolled loop to its front, and then spills.
constexpr int kUnroll = kFusedMultiplyAdd ? 8 : 1;

// A call covers few enough tiles that their rows are still in the cache for the narrow panels.
constexpr int kMostRepeats = 8;

// The rows of a tile, and of further tiles that follow at even steps.
struct TileRows {
  std::array<const float*, kTileRows> left;
  std::array<float*, kTileRows> out;
  std::array<int, kTileRows> pixel;
  int repeats;
  int left_step;
  int pixel_step;
};

template <int Rows>
KESTREL_INLINE void advance(std::array<const float*, Rows>& left, int elements) {
  unroll<Rows>([&](int i) { pin(left[i] += elements); });
}

// Consecutive panels of one width.
struct Strip {
  const float* right;
  int panel_step;
  int first_column;
  int end_column;
  int last_column;  // where a panel starts that would otherwise overhang
};

Strip strip_of(const Pass& pass, int first, int end) {
  const Panels& panels = pass.right.panels;
  const int width = panels.width(first);
  const int column = panels.first_column(first);
  return {pass.right.data + panels.offset(first) + pass.first_right_row * width,
          width * panels.depth(), column, column + (end - first) * width, panels.columns() - width};
}

// Finishes a tile, which lies `pixel_offset` rows after the first of `rows`.
template <size_t Rows, size_t Vectors>
KESTREL_INLINE void store_tile(const Pass& pass, const TileRows& rows,
                               std::array<std::array<F32, Vectors>, Rows>& tile, int column,
                               int pixel_offset) {
  pass.epilogue.finish(tile, column, [&](int i) { return rows.pixel[i] + pixel_offset; });
  int out_bytes = 4 * (pixel_offset * pass.right.panels.columns() + column);
  pin(out_bytes);
  unroll<Rows>([&](int i) {
    float* row = offset_bytes(rows.out[i], out_bytes);
    pin(row);
    unroll<Vectors>([&](int j) { store(row + 4 * j, tile[i][j]); });
  });
}

// Adds term `k` to each row's sums.
template <int Rows, size_t Vectors>
KESTREL_INLINE void add_term(const std::array<const float*, Rows>& left, const float* right, int k,
                             std::array<F32, Vectors>* sums) {
  std::array<F32, Vectors> weights;
  unroll<Vectors>([&](int j) { pin(weights[j] = load(right + k * 4 * int{Vectors} + 4 * j)); });
  unroll<Rows>([&](int i) {
    const F32 value = splat(left[i][k]);
    unroll<Vectors>([&](int j) { pin(sums[i][j] = madd(value, weights[j], sums[i][j])); });
  });
}

// Whether a sum is one run of terms, in fours, over all the rows of a panel: as in most 1x1 layers.
bool is_one_run(const Pass& pass) {
  const int length = pass.segments[0].length;
  return pass.segments.size() == 1 && length == pass.right.panels.depth() && length % 4 == 0 &&
         length > 0;
}

// For wide panels and sums of one run. These are short, so the work between tiles counts.
template <int Rows>
[[gnu::noinline]] void multiply_run(const Pass& pass, const TileRows& rows, const Strip& strip) {
  std::array<const float*, Rows> left;
  unroll<Rows>([&](int i) { left[i] = rows.left[i]; });
  int pixel_offset = 0;
  for (int repeats = rows.repeats; repeats > 0; --repeats, pixel_offset += rows.pixel_step) {
    const float* right = strip.right;
    for (int column = strip.first_column; column != strip.end_column; column += 8) {
      std::array<std::array<F32, 2>, Rows> sums{};
      const float* const end = right + strip.panel_step;
      const auto steps = [&](auto count) __attribute__((always_inline)) {
        unroll<count>([&](int k) { add_term<Rows>(left, right, k, sums.data()); });
        advance<Rows>(left, count);
        pin(right += 8 * count);
      };
      if (kUnroll > 4 && (strip.panel_step & 32) != 0) steps(std::integral_constant<int, 4>{});
#pragma clang loop unroll(disable)
      while (right != end) steps(std::integral_constant<int, kUnroll>{});
      advance<Rows>(left, -pass.right.panels.depth());
      store_tile(pass, rows, sums, std::min(column, strip.last_column), pixel_offset);
    }
    advance<Rows>(left, rows.left_step);
  }
}

// `Vectors` is a panel's width over 4.
template <int Rows, int Vectors>
[[gnu::noinline]] void multiply_panels(const Pass& pass, const TileRows& rows, const Strip& strip) {
  constexpr int kWidth = 4 * Vectors;
  // With few sums each multiply-add would wait for the one before, so a short tile takes several
  // panels at once.
  constexpr int kPanels = Vectors == 2 && Rows <= 2 ? 4 / Rows : 1;
  constexpr int kSteps = std::max(Rows > 4 ? kUnroll : kUnroll / 2, 1);
  LongSum<kPanels * Rows, Vectors> long_sum;
  const float* panel = strip.right;
  int next_column = strip.first_column;
  int left_offset = 0;
  int pixel_offset = 0;
  for (int repeats = rows.repeats;;) {
    std::array<const float*, kPanels> right;
    unroll<kPanels>([&](int p) {
      // Where the strip runs out of panels, the first is multiplied again and not stored.
      const bool exists = p == 0 || next_column + p * kWidth < strip.end_column;
      right[p] = exists ? std::exchange(panel, panel + strip.panel_step) : right[0];
    });
    std::array<std::array<F32, Vectors>, size_t{kPanels} * Rows> sums{};
    std::array<const float*, Rows> left;
    unroll<Rows>([&](int i) { left[i] = rows.left[i] + left_offset; });

    const auto step = [&](int k) __attribute__((always_inline)) {
      unroll<kPanels>([&](int p) { add_term<Rows>(left, right[p], k, &sums[p * Rows]); });
    };
    const auto steps = [&](auto count) __attribute__((always_inline)) {
      unroll<count>(step);
      advance<Rows>(left, count);
      advance<kPanels>(right, count * kWidth);
    };
    int pieces = 0;
    for (const Segment* segment = pass.segments.data();; ++segment) {
      const float* const last = right[0] + (segment->length - kSteps) * kWidth;
#pragma clang loop unroll(disable)
      while (right[0] <= last) steps(std::integral_constant<int, kSteps>{});
      if (const int rest = segment->length & (kSteps - 1); rest != 0) {
        if (kSteps > 4 && (rest & 4) != 0) steps(std::integral_constant<int, 4>{});
        if (kSteps > 2 && (rest & 2) != 0) steps(std::integral_constant<int, 2>{});
        if ((rest & 1) != 0) steps(std::integral_constant<int, 1>{});
      }
      if (segment->ends_piece) long_sum.add(sums, pieces++);
      if (segment == &pass.segments.back()) break;
      advance<Rows>(left, segment->left_gap);
      advance<kPanels>(right, segment->right_gap * kWidth);
    }
    if (pieces > 0) long_sum.total(sums, pieces);

    unroll<kPanels>([&](int p) {
      if (p > 0 && next_column == strip.end_column) return;
      const int column = std::min(next_column, strip.last_column);
      next_column += kWidth;
      std::array<std::array<F32, Vectors>, Rows> tile;
      unroll<Rows>([&](int i) { tile[i] = sums[p * Rows + i]; });
      store_tile(pass, rows, tile, column, pixel_offset);
    });

    if (next_column != strip.end_column) continue;
    if (Rows < kTileRows || --repeats == 0) break;
    panel = strip.right;
    next_column = strip.first_column;
    left_offset += rows.left_step;
    pixel_offset += rows.pixel_step;
  }
}

// For panels of one column, the vectors run along the sum.
template <int Rows>
[[gnu::noinline]] void multiply_column(const Pass& pass, const TileRows& rows, int column) {
  const Panels& panels = pass.right.panels;
  LongSum<Rows, 1> long_sum;
  for (int repeat = 0; repeat < rows.repeats; ++repeat) {
    const int pixel_offset = repeat * rows.pixel_step;
    const float* right = pass.right.data + column * panels.depth() + pass.first_right_row;
    std::array<std::array<F32, 1>, Rows> sums{};
    std::array<const float*, Rows> left;
    unroll<Rows>([&](int i) { left[i] = rows.left[i] + repeat * rows.left_step; });
    const auto step = [&](int count, const auto& read) __attribute__((always_inline)) {
      const F32 weights = read(right);
      unroll<Rows>([&](int i) { pin(sums[i][0] = madd(read(left[i]), weights, sums[i][0])); });
      advance<Rows>(left, count);
      right += count;
    };
    int pieces = 0;
    for (const Segment* segment = pass.segments.data();; ++segment) {
      int rest = segment->length;
#pragma clang loop unroll(disable)
      for (; rest >= 4; rest -= 4) step(4, [](const float* from) { return load(from); });
      if (rest > 0) {
        // Both sides are masked, since what lies beyond either may be NaN.
        const I32 mask = I32{0, 1, 2, 3} < rest;
        step(rest, [&](const float* from) { return as<F32>(as<I32>(load(from)) & mask); });
      }
      if (segment->ends_piece) long_sum.add(sums, pieces++);
      if (segment == &pass.segments.back()) break;
      advance<Rows>(left, segment->left_gap);
      right += segment->right_gap;
    }
    if (pieces > 0) long_sum.total(sums, pieces);
    unroll<Rows>([&](int i) { sums[i][0] = sum_lanes(sums[i][0]); });
    pass.epilogue.finish(sums, column, [&](int i) { return rows.pixel[i] + pixel_offset; });
    unroll<Rows>(
        [&](int i) { rows.out[i][pixel_offset * panels.columns() + column] = sums[i][0][0]; });
  }
}

struct Strips {
  Strip wide;
  Strip narrow;
  bool one_run;
};

KESTREL_INLINE Strips strips_of(const Pass& pass) {
  const auto [first, end] = pass.panels;
  const int middle = std::clamp(pass.right.panels.wide_count(), first, end);
  return {first < middle ? strip_of(pass, first, middle) : Strip{},
          middle < end ? strip_of(pass, middle, end) : Strip{}, is_one_run(pass)};
}

template <int Rows = kTileRows>
KESTREL_INLINE void multiply_tile(const Pass& pass, const Strips& strips, const TileRows& rows,
                                  int count) {
  if constexpr (Rows > 1) {
    if (count < Rows) return multiply_tile<Rows - 1>(pass, strips, rows, count);
  }
  if (pass.right.panels.columns() < 4) {
    for (int i = pass.panels.begin; i < pass.panels.end; ++i) multiply_column<Rows>(pass, rows, i);
    return;
  }
  if (strips.wide.right != nullptr) {
    constexpr bool kTall = Rows >= 4;
    kTall&& strips.one_run ? multiply_run<kTall ? Rows : 4>(pass, rows, strips.wide)
                           : multiply_panels<Rows, 2>(pass, rows, strips.wide);
  }
  if (strips.narrow.right != nullptr) multiply_panels<Rows, 1>(pass, rows, strips.narrow);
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

  const Strips strips = strips_of(pass);
  const int columns = pass.right.panels.columns();
  TileRows rows;
  rows.left_step = line.count >= kTileRows ? kTileRows * left_step : 0;
  rows.pixel_step = line.count >= kTileRows ? kTileRows * pixel_step : 0;
  const auto skip = [&](int count) {
    offset += count * left_step;
    pixel += count * pixel_step;
    left_in_line -= count;
  };
  const auto take_row = [&](int i) {
    rows.left[i] = left + offset;
    rows.out[i] = pass.out + pixel * columns;
    rows.pixel[i] = pixel;
    skip(1);
  };
  for (int remaining = iterations.size(); remaining > 0;) {
    // The last two tiles share their rows evenly, since a very short tile is slow.
    const int count = remaining >= 2 * kTileRows ? kTileRows
                      : remaining > kTileRows    ? (remaining + 1) / 2
                                                 : remaining;
    rows.repeats = 1;
    if (count == kTileRows && left_in_line >= kTileRows) {
      const int spare = remaining % kTileRows == 0 ? 0 : kTileRows;
      rows.repeats =
          std::clamp(std::min(left_in_line, remaining - spare) / kTileRows, 1, kMostRepeats);
      unroll<kTileRows>(take_row);
      skip((rows.repeats - 1) * kTileRows);
    } else {
#pragma clang loop unroll(disable)
      for (int i = 0; i < count; ++i) {
        if (left_in_line == 0) start_line(0);
        take_row(i);
      }
    }
    multiply_tile(pass, strips, rows, count);
    remaining -= count * rows.repeats;
  }
}

void multiply_marked_rows(const Pass& pass, const float* left, int first_pixel, RowLoops loops,
                          Range iterations, const uint8_t* marks) {
  const RowLoops::Loop line = loops.take_innermost();
  const Strips strips = strips_of(pass);
  TileRows rows{.left = {}, .out = {}, .pixel = {}, .repeats = 1, .left_step = 0, .pixel_step = 0};
  int count = 0;
  for (int i = iterations.begin; i < iterations.end;) {
    const auto start = loops.offsets(i / line.count);
    for (int k = i % line.count; k < line.count && i < iterations.end; ++k, ++i) {
      const int pixel = first_pixel + start[1] + k * line.strides[1];
      if (marks[pixel] == 0) continue;
      rows.left[count] = left + start[0] + k * line.strides[0];
      rows.out[count] = pass.out + pixel * pass.right.panels.columns();
      rows.pixel[count] = pixel;
      if (++count == kTileRows) multiply_tile(pass, strips, rows, std::exchange(count, 0));
    }
  }
  if (count > 0) multiply_tile(pass, strips, rows, count);
}

DenseProduct::DenseProduct(const Panels& panels) : panels_(panels) {
  TermLoops terms;
  terms.add(panels.depth(), {1, 1});
  segments_.resize(count_segments(terms));
  list_segments(terms, segments_.data());
}

void DenseProduct::run(const float* left, int rows, const float* packed, const Epilogue& epilogue,
                       float* out) const {
  RowLoops loops;
  loops.add(rows, {panels_.depth(), 1});
  multiply_rows({segments_, 0, {packed, panels_}, {0, panels_.count()}, epilogue, out}, left, 0,
                loops, {0, rows});
}

}  // namespace kestrel::gemm
