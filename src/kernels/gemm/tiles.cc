#include "kernels/gemm/tiles.h"

#include "kernels/gemm/long_sum.h"
#include "kernels/tile_width.h"

namespace kestrel::gemm {
namespace {

using namespace simd;

// Node 20, which has no FMA, moves all loads of an unrolled loop to its front, and then spills.
constexpr int kUnroll = kFusedMultiplyAdd ? 8 : 1;

// A call covers few enough tiles that their rows are still in the cache for the last panels.
constexpr int kMostRepeats = 8;

// The rows of a tile, and of further tiles that follow at even strides.
struct TileRows {
  std::array<const float*, kTileRows> left;
  std::array<float*, kTileRows> out;
  std::array<int, kTileRows> pixel;
  int repeats;
  int left_stride;
  int pixel_stride;
};

template <int Rows>
KESTREL_INLINE void advance(std::array<const float*, Rows>& left, int elements) {
  unroll<Rows>([&](int i) { pin(left[i] += elements); });
}

// Consecutive panels of one width.
struct Strip {
  const float* right;
  int panel_stride;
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

// Finishes one panel of a tile, which lies `pixel_offset` rows after the first of `rows`.
template <int Rows, size_t Vectors>
KESTREL_INLINE void store_tile(const Pass& pass, const TileRows& rows,
                               const std::array<F32, Vectors>* sums, int column, int pixel_offset) {
  std::array<std::array<F32, Vectors>, Rows> tile;
  unroll<Rows>([&](int i) { tile[i] = sums[i]; });
  pass.epilogue.finish(tile, column, [&](int i) { return rows.pixel[i] + pixel_offset; });
  int out_bytes = 4 * (pixel_offset * pass.right.panels.columns() + column);
  pin(out_bytes);
  unroll<Rows>([&](int i) {
    float* row = offset_bytes(rows.out[i], out_bytes);
    pin(row);
    unroll<Vectors>([&](int j) { store(row + 4 * j, tile[i][j]); });
  });
}

// The sums of a tile, by panel and then by row.
template <int Rows, int Vectors, int Panels>
using Sums = std::array<std::array<F32, Vectors>, size_t{Panels} * Rows>;

// Adds term `k` to each row's sums.
template <int Rows, int Vectors, int Panels>
KESTREL_INLINE void add_term(const std::array<const float*, Rows>& left,
                             const std::array<const float*, Panels>& right, int k,
                             Sums<Rows, Vectors, Panels>& sums) {
  // A short tile has no registers for the weights of all its panels.
  constexpr int kAtOnce = Rows > 2 ? Panels : 1;
  unroll<Panels / kAtOnce>([&](int first) {
    std::array<F32, size_t{kAtOnce} * Vectors> weights;
    unroll<kAtOnce * Vectors>([&](int n) {
      // As one sum, the two distances would not end up as a constant offset within the load.
      const float* const term = right[first + n / Vectors] + 4 * k * Vectors;
      pin(weights[n] = load(term + 4 * (n % Vectors)));
    });
    unroll<Rows>([&](int i) {
      F32 value = splat(left[i][k]);
      if (kAtOnce > 1) pin(value);
      unroll<kAtOnce * Vectors>([&](int n) {
        F32& sum = sums[(first + n / Vectors) * Rows + i][n % Vectors];
        pin(sum = madd(value, weights[n], sum));
      });
    });
  });
}

// Whether a sum is one run of terms, in fours, over all the rows of a panel: as in most 1x1 layers.
bool is_one_run(const Pass& pass) {
  const int length = pass.segments[0].length;
  return pass.segments.size() == 1 && length == pass.right.panels.depth() && length % 4 == 0 &&
         length > 0;
}

// For full panels and sums of one run. These are short, so the work between tiles counts.
template <int Rows, int Panels>
[[gnu::noinline]] void multiply_run(const Pass& pass, const TileRows& rows, const Strip& strip) {
  constexpr int kTerms = std::max(kUnroll / Panels, 1);
  std::array<const float*, Rows> left;
  unroll<Rows>([&](int i) { left[i] = rows.left[i]; });
  int pixel_offset = 0;
  for (int repeats = rows.repeats; repeats > 0; --repeats, pixel_offset += rows.pixel_stride) {
    std::array<const float*, Panels> right;
    right.back() = strip.right;
    for (int column = strip.first_column; column != strip.end_column; column += 8 * Panels) {
      Sums<Rows, 2, Panels> sums{};
      right[0] = right.back();
      const float* const end = right[0] + strip.panel_stride;
      if (Panels > 1) right.back() = end;
      const auto add_terms = [&](auto count) __attribute__((always_inline)) {
        unroll<count>([&](int k) { add_term<Rows, 2, Panels>(left, right, k, sums); });
        advance<Rows>(left, count);
        advance<Panels>(right, 8 * count);
      };
      if (kTerms > 4 && (strip.panel_stride & 32) != 0) add_terms(std::integral_constant<int, 4>{});
#pragma clang loop unroll(disable)
      while (right[0] != end) add_terms(std::integral_constant<int, kTerms>{});
      advance<Rows>(left, -pass.right.panels.depth());
      unroll<Panels>([&](int p) {
        store_tile<Rows>(pass, rows, &sums[p * Rows], std::min(column + 8 * p, strip.last_column),
                         pixel_offset);
      });
    }
    advance<Rows>(left, rows.left_stride);
  }
}

// `Vectors` is a panel's width over 4. With few sums each multiply-add would wait for the one
// before, so a short tile takes several panels at once too.
template <int Rows, int Vectors, int kPanels = Vectors == 2 && Rows <= 2 ? 4 / Rows : 1>
[[gnu::noinline]] void multiply_panels(const Pass& pass, const TileRows& rows, const Strip& strip) {
  constexpr int kWidth = 4 * Vectors;
  constexpr int kTerms = std::max(Rows > 4 && kPanels == 1 ? kUnroll : kUnroll / 2, 1);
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
      right[p] = exists ? std::exchange(panel, panel + strip.panel_stride) : right[0];
    });
    Sums<Rows, Vectors, kPanels> sums{};
    std::array<const float*, Rows> left;
    unroll<Rows>([&](int i) { left[i] = rows.left[i] + left_offset; });

    const auto add_terms = [&](auto count) __attribute__((always_inline)) {
      unroll<count>([&](int k) { add_term<Rows, Vectors, kPanels>(left, right, k, sums); });
      advance<Rows>(left, count);
      advance<kPanels>(right, count * kWidth);
    };
    int pieces = 0;
    for (const Segment* segment = pass.segments.data();; ++segment) {
      const float* const last = right[0] + (segment->length - kTerms) * kWidth;
#pragma clang loop unroll(disable)
      while (right[0] <= last) add_terms(std::integral_constant<int, kTerms>{});
      if (const int rest = segment->length & (kTerms - 1); rest != 0) {
        if (kTerms > 4 && (rest & 4) != 0) add_terms(std::integral_constant<int, 4>{});
        if (kTerms > 2 && (rest & 2) != 0) add_terms(std::integral_constant<int, 2>{});
        if ((rest & 1) != 0) add_terms(std::integral_constant<int, 1>{});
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
      store_tile<Rows>(pass, rows, &sums[p * Rows], column, pixel_offset);
    });

    if (next_column != strip.end_column) continue;
    if (Rows < kTileRows || --repeats == 0) break;
    panel = strip.right;
    next_column = strip.first_column;
    left_offset += rows.left_stride;
    pixel_offset += rows.pixel_stride;
  }
}

// For one or two panels of one column, the vectors run along the sum.
template <int Rows, int Columns>
[[gnu::noinline]] void multiply_columns(const Pass& pass, const TileRows& rows, int column) {
  const Panels& panels = pass.right.panels;
  LongSum<Rows, Columns> long_sum;
  for (int repeat = 0; repeat < rows.repeats; ++repeat) {
    std::array<const float*, Columns> right;
    unroll<Columns>([&](int j) {
      right[j] = pass.right.data + (column + j) * panels.depth() + pass.first_right_row;
    });
    std::array<std::array<F32, Columns>, Rows> sums{};
    std::array<const float*, Rows> left;
    unroll<Rows>([&](int i) { left[i] = rows.left[i] + repeat * rows.left_stride; });
    const auto add_terms = [&](const auto& read) __attribute__((always_inline)) {
      std::array<F32, Columns> weights;
      unroll<Columns>([&](int j) { pin(weights[j] = read(right[j])); });
      unroll<Rows>([&](int i) {
        const F32 value = read(left[i]);
        unroll<Columns>([&](int j) { pin(sums[i][j] = madd(value, weights[j], sums[i][j])); });
      });
    };
    const auto add_vectors = [&](auto count) __attribute__((always_inline)) {
      unroll<count>(
          [&](int k) { add_terms([&](const float* from) { return load(from + 4 * k); }); });
      advance<Rows>(left, 4 * count);
      advance<Columns>(right, 4 * count);
    };
    int pieces = 0;
    for (const Segment* segment = pass.segments.data();; ++segment) {
      constexpr int kVectors = kFusedMultiplyAdd ? 4 : 1;
      const int length = segment->length;
      const float* const end = right[0] + (length & -4 * kVectors);
#pragma clang loop unroll(disable)
      while (right[0] != end) add_vectors(std::integral_constant<int, kVectors>{});
      if (kVectors > 2 && (length & 8) != 0) add_vectors(std::integral_constant<int, 2>{});
      if (kVectors > 1 && (length & 4) != 0) add_vectors(std::integral_constant<int, 1>{});
      const int rest = length & 3;
      if (rest > 0) {
        // Both sides are masked, since what lies beyond either may be NaN.
        const I32 mask = I32{0, 1, 2, 3} < rest;
        add_terms([&](const float* from) { return as<F32>(as<I32>(load(from)) & mask); });
      }
      if (segment->ends_piece) long_sum.add(sums, pieces++);
      if (segment == &pass.segments.back()) break;
      advance<Rows>(left, rest + segment->left_gap);
      advance<Columns>(right, rest + segment->right_gap);
    }
    if (pieces > 0) long_sum.total(sums, pieces);
    // Lane j takes the sum of column j's lanes.
    std::array<std::array<F32, 1>, Rows> totals;
    unroll<Rows>([&](int i) {
      const F32 a = sums[i][0];
      const F32 b = sums[i][Columns - 1];
      const F32 halves =
          __builtin_shufflevector(a, b, 0, 4, 1, 5) + __builtin_shufflevector(a, b, 2, 6, 3, 7);
      totals[i][0] = halves + __builtin_shufflevector(halves, halves, 2, 3, 0, 1);
    });
    const int pixel_offset = repeat * rows.pixel_stride;
    pass.epilogue.finish(totals, column, [&](int i) { return rows.pixel[i] + pixel_offset; });
    const int offset = pixel_offset * panels.columns() + column;
    unroll<Rows>(
        [&](int i) { unroll<Columns>([&](int j) { rows.out[i][offset + j] = totals[i][0][j]; }); });
  }
}

// For a result of fewer than 4 columns. A short tile computes its first row several times.
[[gnu::noinline]] void multiply_thin(const Pass& pass, TileRows& rows, int count) {
  const auto [first, end] = pass.panels;
  if (count == 1) {
#pragma clang loop unroll(disable)
    for (int i = first; i < end; ++i) multiply_columns<1, 1>(pass, rows, i);
    return;
  }
#pragma clang loop unroll(disable) vectorize(disable)
  for (int i = count; i < kTileRows; ++i) {
    rows.left[i] = rows.left[0];
    rows.out[i] = rows.out[0];
    rows.pixel[i] = rows.pixel[0];
  }
  if (end - first >= 2) multiply_columns<kTileRows, 2>(pass, rows, first);
  if ((end - first) % 2 != 0) multiply_columns<kTileRows, 1>(pass, rows, end - 1);
}

struct Strips {
  Strip full;
  // The same panels for wide tiles: pairs, and one that is left over.
  Strip pairs;
  Strip single;
  Strip half;
  bool one_run;
};

KESTREL_INLINE Strips strips_of(const Pass& pass) {
  const auto [first, end] = pass.panels;
  const int middle = std::clamp(pass.right.panels.full_count(), first, end);
  const int paired = uses_wide_tiles() ? first + ((middle - first) & -2) : first;
  const auto strip = [&](int from, int to) {
    return from < to ? strip_of(pass, from, to) : Strip{};
  };
  return {strip(first, middle), strip(first, paired), strip(paired, middle), strip(middle, end),
          is_one_run(pass)};
}

template <int Rows = kTileRows>
KESTREL_INLINE void multiply_strips(const Pass& pass, const Strips& strips, const TileRows& rows,
                                    int count) {
  if constexpr (Rows > 1) {
    if (count < Rows) return multiply_strips<Rows - 1>(pass, strips, rows, count);
  }
  if constexpr (Rows >= 4) {
    const auto multiply = [&](const Strip& strip, auto panels) __attribute__((always_inline)) {
      if (strip.right == nullptr) return;
      strips.one_run ? multiply_run<Rows, panels>(pass, rows, strip)
                     : multiply_panels<Rows, 2, panels>(pass, rows, strip);
    };
    multiply(strips.pairs, std::integral_constant<int, 2>{});
    multiply(strips.single, std::integral_constant<int, 1>{});
  } else if (strips.full.right != nullptr) {
    const bool streams = Rows <= 2 && 4 * pass.right.panels.floats() >= kBytesFromMemory;
    streams ? multiply_panels<Rows, 2, 1>(pass, rows, strips.full)
            : multiply_panels<Rows, 2>(pass, rows, strips.full);
  }
  if (strips.half.right != nullptr) multiply_panels<Rows, 1>(pass, rows, strips.half);
}

// Takes the finished rows through the tail, in runs that are as long as can be.
[[gnu::noinline]] void apply_tail(const Pass& pass, const TileRows& rows, int count) {
  const Panels& panels = pass.right.panels;
  const int last = pass.panels.end - 1;
  const int first_column = panels.first_column(pass.panels.begin);
  const int width = panels.first_column(last) + panels.width(last) - first_column;
  float* run = rows.out[0] + first_column;
  int length = 0;
  for (int repeat = 0; repeat < rows.repeats; ++repeat) {
    for (int i = 0; i < count; ++i, length += width) {
      float* const row = rows.out[i] + repeat * rows.pixel_stride * panels.columns() + first_column;
      if (row != run + length) {
        pass.epilogue.tail->apply(std::exchange(run, row), std::exchange(length, 0));
      }
    }
  }
  pass.epilogue.tail->apply(run, length);
}

KESTREL_INLINE void multiply_tile(const Pass& pass, const Strips& strips, TileRows& rows,
                                  int count) {
  pass.right.panels.columns() < 4 ? multiply_thin(pass, rows, count)
                                  : multiply_strips(pass, strips, rows, count);
  if (pass.epilogue.tail != nullptr) apply_tail(pass, rows, count);
}

}  // namespace

void multiply_rows(const Pass& pass, const float* left, int first_pixel, RowLoops loops,
                   Range iterations) {
  const RowLoops::Loop line = loops.take_innermost();
  const auto [left_stride, pixel_stride] = line.strides;
  int next_line = iterations.begin / line.count;
  int offset = 0;
  int pixel = 0;
  int left_in_line = 0;
  const auto start_line = [&](int skipped) {
    const auto start = loops.offsets(next_line++);
    offset = start[0] + skipped * left_stride;
    pixel = first_pixel + start[1] + skipped * pixel_stride;
    left_in_line = line.count - skipped;
  };
  start_line(iterations.begin % line.count);

  const Strips strips = strips_of(pass);
  const int columns = pass.right.panels.columns();
  TileRows rows;
  rows.left_stride = line.count >= kTileRows ? kTileRows * left_stride : 0;
  rows.pixel_stride = line.count >= kTileRows ? kTileRows * pixel_stride : 0;
  const auto skip = [&](int count) {
    offset += count * left_stride;
    pixel += count * pixel_stride;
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
  TileRows rows{
      .left = {}, .out = {}, .pixel = {}, .repeats = 1, .left_stride = 0, .pixel_stride = 0};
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
  segments_.resize(most_segments(terms, panels.depth()));
  segments_.resize(list_segments(terms, 0, panels.depth(), segments_.data()));
}

void DenseProduct::run(const float* left, int rows, const float* packed, const Epilogue& epilogue,
                       float* out, int left_stride) const {
  RowLoops loops;
  loops.add(rows, {left_stride, 1});
  multiply_rows({segments_, 0, {packed, panels_}, {0, panels_.count()}, epilogue, out}, left, 0,
                loops, {0, rows});
}

}  // namespace kestrel::gemm
