#include "kernels/gemm/unpacked.h"

#include "kernels/gemm/long_sum.h"

namespace kestrel::gemm {
namespace {

using namespace simd;

template <int Vectors>
using Sums = std::array<std::array<F32, Vectors>, 1>;

// Calls add(sums, first, end) for each piece of a sum.
template <int Vectors, class Add>
KESTREL_INLINE Sums<Vectors> sum_in_pieces(int depth, const Add& add) {
  Sums<Vectors> sums{};
  LongSum<1, Vectors> long_sum;
  int pieces = 0;
  for (int first = 0; first < depth; first += kLongestPiece) {
    add(sums[0], first, std::min(first + kLongestPiece, depth));
    if (depth > kLongestPiece) long_sum.add(sums, pieces++);
  }
  if (pieces > 0) long_sum.total(sums, pieces);
  return sums;
}

// Each of these takes a row times 4 * Vectors columns. `stride` is from one row of `right` to the
// next.

template <int Vectors>
KESTREL_INLINE Sums<Vectors> across(const float* left, const float* right, int depth, int stride) {
  return sum_in_pieces<Vectors>(depth, [&](auto& sums, int k, int end) {
#pragma clang loop unroll(disable)
    for (; k < end; ++k, right += stride) {
      pin(right);
      const F32 value = splat(left[k]);
      unroll<Vectors>([&](int j) { pin(sums[j] = madd(value, load(right + 4 * j), sums[j])); });
    }
  });
}

template <int Vectors>
KESTREL_INLINE Sums<Vectors> down(const float* left, const float* right, int depth, int stride) {
  return sum_in_pieces<Vectors>(depth, [&](auto& sums, int k, int end) {
#pragma clang loop unroll(disable)
    for (; k < end; k += 4) {
      const float* from = right + k;
      unroll<Vectors>([&](int j) {
        std::array<F32, 4> square;
        unroll<4>([&](int i) {
          square[i] = load(from);
          pin(from += stride);
        });
        transpose(square);
        unroll<4>([&](int i) {
          if (i == 0 || k + i < end) pin(sums[j] = madd(splat(left[k + i]), square[i], sums[j]));
        });
      });
    }
  });
}

// The last vectors overlap those before them.
template <int Vectors, bool kTransposed>
[[gnu::noinline]] void multiply_wide(const Matmul& product, const float* left, const float* right,
                                     float* out) {
  const int depth = product.depth;
  const int columns = product.columns;
  for (int row = product.rows; row > 0; --row, left += depth, out += columns) {
    for (int next = 0; next < columns; next += 4 * Vectors) {
      const int column = std::min(next, columns - 4 * Vectors);
      const auto sums = kTransposed ? down<Vectors>(left, right + column * depth, depth, depth)
                                    : across<Vectors>(left, right + column, depth, columns);
      float* to = out + column;
      pin(to);
      unroll<Vectors>([&](int j) { store(to + 4 * j, sums[0][j]); });
    }
  }
}

// With fewer than 4 columns, the vectors run along the sum.
void multiply_narrow(const Matmul& product, const float* left, const float* right, float* out) {
  const int depth = product.depth;
  const int columns = product.columns;
  const int stride = product.transposed ? 1 : columns;
  const int column_stride = product.transposed ? depth : 1;
  for (int row = product.rows; row > 0; --row, left += depth) {
    for (int column = 0; column < columns; ++column) {
      const float* from = right + column * column_stride;
      const auto sums = sum_in_pieces<1>(depth, [&](auto& sum, int k, int end) {
#pragma clang loop unroll(disable)
        for (; k < end; k += 4, from += 4 * stride) {
          F32 a = load(left + k);
          F32 b = stride == 1 ? load(from)
                              : F32{from[0], from[stride], from[2 * stride], from[3 * stride]};
          if (k + 4 > end) {
            const I32 mask = I32{0, 1, 2, 3} < end - k;
            a = as<F32>(as<I32>(a) & mask);
            b = as<F32>(as<I32>(b) & mask);
          }
          sum[0] = madd(a, b, sum[0]);
        }
      });
      *out++ = sum_lanes(sums[0][0])[0];
    }
  }
}

// Such a matrix costs less than a call does, so this takes a whole loop of the batch. Its sums are
// one vector long, and it has fewer than 4 columns.
void multiply_tiny(const Matmul& product, Nest<2>::Loop loop, const float* left, const float* right,
                   float* out) {
  const int rows = product.rows;
  const int depth = product.depth;
  const int columns = product.columns;
  const int stride = product.transposed ? 1 : columns;
  const int column_stride = product.transposed ? depth : 1;
  const I32 mask = I32{0, 1, 2, 3} < depth;
  for (int i = 0; i < loop.count; ++i, out += rows * columns) {
    const float* const a = left + i * loop.strides[0] * rows * depth;
    const float* from = right + i * loop.strides[1] * depth * columns;
    for (int column = 0; column < columns; ++column, from += column_stride) {
      const F32 b =
          stride == 1 ? load(from) : F32{from[0], from[stride], from[2 * stride], from[3 * stride]};
      const F32 weights = as<F32>(as<I32>(b) & mask);
#pragma clang loop unroll(disable)
      for (int row = 0; row < rows; ++row) {
        const F32 terms = as<F32>(as<I32>(load(a + row * depth)) & mask);
        out[row * columns + column] = sum_lanes(madd(terms, weights, F32{}))[0];
      }
    }
  }
}

}  // namespace

int64_t unpacked_cycles(const Matmul& product) {
  const int64_t terms = int64_t{product.depth} * product.columns;
  return product.rows * (10 + terms / (product.transposed || product.columns < 16 ? 1 : 3));
}

void multiply_unpacked(const Matmul& product, Range matrices, const float* left, const float* right,
                       float* out) {
  const int columns = product.columns;
  const auto multiply = columns < 4 ? multiply_narrow
                        : product.transposed
                            ? (columns < 8 ? multiply_wide<1, true> : multiply_wide<2, true>)
                        : columns < 16 ? multiply_wide<1, false>
                        : columns < 32 ? multiply_wide<4, false>
                                       : multiply_wide<8, false>;
  const bool is_tiny = columns < 4 && product.depth <= 4;
  const Nest<2>::Loop line = Nest<2>(product.batch).take_innermost();
  for (int i = matrices.begin; i < matrices.end;) {
    const auto [left_index, right_index] = product.batch.offsets(i);
    const float* const a = left + left_index * product.rows * product.depth;
    const float* const b = right + right_index * product.depth * columns;
    float* const to = out + i * product.rows * columns;
    const int count = is_tiny ? std::min(line.count - i % line.count, matrices.end - i) : 1;
    is_tiny ? multiply_tiny(product, {count, line.strides}, a, b, to) : multiply(product, a, b, to);
    i += count;
  }
}

}  // namespace kestrel::gemm
