#include "kernels/gemm/strided.h"

#include "kernels/gemm/long_sum.h"

namespace kestrel::gemm {
namespace {

using namespace simd;

constexpr int kMostRows = 4;
// So many rows of the right-hand side stay in the first-level cache while all their columns pass.
constexpr int kTermsInBlock = 64;

// The loops below cross the lines of a block, which a CPU does not foresee. So it is first read in
// order, as a cache comes from memory.
void fetch(const float* first, Range lines, int stride, int length) {
  constexpr int kFloatsInCacheLine = 16;
  for (int line = lines.begin; line < lines.end; ++line) {
    const volatile float* const from = first + line * stride;
#pragma clang loop unroll(disable)
    for (int i = 0; i < length; i += kFloatsInCacheLine) static_cast<void>(float{from[i]});
  }
}

KESTREL_INLINE std::array<F32, 4> load_transposed(const float*& from, int stride) {
  std::array<F32, 4> square;
  unroll<4>([&](int i) {
    square[i] = load(from);
    pin(from += stride);
  });
  transpose(square);
  return square;
}

// The last vectors overlap those before them.
template <int Rows, int Vectors>
[[gnu::noinline]] void down(const FewRows& product, float factor, Range columns) {
  const int depth = product.layout.rows.count;
  const auto [count, stride] = product.layout.columns;
  const bool scales = factor != 1;
  for (int next = columns.begin; next < columns.end; next += 4 * Vectors) {
    const int column = std::min(next, count - 4 * Vectors);
    const float* const right = product.right + column * stride;
    const float* const left = product.left;
    std::array<std::array<F32, Vectors>, Rows> sums{};
#pragma clang loop unroll(disable)
    for (int k = 0; k < depth; k += 4) {
      const float* from = right + k;
      unroll<Vectors>([&](int j) {
        std::array<F32, 4> square = load_transposed(from, stride);
        if (scales) unroll<4>([&](int i) { pin(square[i] *= factor); });
        unroll<Rows>([&](int row) {
          const float* terms = left + row * depth + k;
          pin(terms);
          unroll<4>(
              [&](int i) { pin(sums[row][j] = madd(splat(terms[i]), square[i], sums[row][j])); });
        });
      });
    }
    unroll<Rows>([&](int row) {
      unroll<Vectors>(
          [&](int j) { store(product.out + row * count + column + 4 * j, sums[row][j]); });
    });
  }
}

// Goes on with the sums that the result holds.
template <int Rows, int Vectors>
[[gnu::noinline]] void across(const FewRows& product, Range terms) {
  const auto [depth, stride] = product.layout.rows;
  const int columns = product.layout.columns.count;
  for (int column = 0; column < columns; column += 4 * Vectors) {
    std::array<std::array<F32, Vectors>, Rows> sums;
    const auto each = [&](const auto& visit) __attribute__((always_inline)) {
      unroll<Rows>([&](int row) {
        float* at = product.out + row * columns + column;
        pin(at);
        unroll<Vectors>([&](int j) { visit(at + 4 * j, sums[row][j]); });
      });
    };
    each([](const float* at, F32& sum) { sum = load(at); });
    const float* right = product.right + terms.begin * stride + column;
    const float* const end = product.left + terms.end;
#pragma clang loop unroll(disable)
    for (const float* left = product.left + terms.begin; left < end; ++left, right += stride) {
      pin(right);
      std::array<F32, Rows> factors;
      unroll<Rows>([&](int row) { factors[row] = splat(left[row * depth]); });
      unroll<Vectors>([&](int j) {
        const F32 term = load(right + 4 * j);
        unroll<Rows>([&](int row) { pin(sums[row][j] = madd(factors[row], term, sums[row][j])); });
      });
    }
    each([](float* at, F32 sum) { store(at, sum); });
  }
}

// Calls `visit` on parts of at most `most` rows, which are about equal.
template <class Visit>
KESTREL_INLINE void in_parts(FewRows part, int most, const Visit& visit) {
  for (int rest = part.rows; rest > 0; rest -= part.rows) {
    part.rows = rest <= most ? rest : ceil_div(rest, ceil_div(rest, most));
    visit(part);
    part.left += part.rows * part.layout.rows.count;
    part.out += part.rows * part.layout.columns.count;
  }
}

}  // namespace

void pack_strided(const Matrices& right, const float* from, float factor, float* to) {
  const auto [depth, row_stride] = right.rows;
  const int column_stride = right.columns.stride;
  const Panels panels(depth, right.columns.count);
  for (int panel = 0; panel < panels.count(); ++panel) {
    const int width = panels.width(panel);
    const float* in = from + panels.first_column(panel) * column_stride;
    float* out = to + panels.offset(panel);
    int k = 0;
    if (width >= 4 && column_stride == 1) {
#pragma clang loop unroll(disable)
      for (; k < depth; ++k, in += row_stride, out += width) {
        store(out, load(in) * factor);
        store(out + width - 4, load(in + width - 4) * factor);
      }
    } else if (width >= 4 && row_stride == 1) {
      for (; k + 4 <= depth; k += 4, in += 4, out += 4 * width) {
        const float* next = in;
#pragma clang loop unroll(disable)
        for (int j = 0; j < width; j += 4) {
          const std::array<F32, 4> square = load_transposed(next, column_stride);
          unroll<4>([&](int i) { store(out + i * width + j, square[i] * factor); });
        }
      }
    }
    for (; k < depth; ++k, in += row_stride) {
#pragma clang loop unroll(disable) vectorize(disable)
      for (int j = 0; j < width; ++j) *out++ = in[j * column_stride] * factor;
    }
  }
}

bool suits_dense_columns(const Matrices& right) {
  const auto [depth, stride] = right.rows;
  return stride == 1 && depth % 4 == 0 && depth <= kLongestPiece && right.columns.count >= 16;
}

void multiply_dense_columns(const FewRows& product, float factor, Range columns) {
  static constexpr std::array kLoops{down<1, 4>, down<2, 2>, down<3, 2>, down<4, 2>};
  for (int first = columns.begin; first < columns.end; first += kTermsInBlock) {
    const Range block{first, std::min(first + kTermsInBlock, columns.end)};
    fetch(product.right, block, product.layout.columns.stride, product.layout.rows.count);
    in_parts(product, kMostRows,
             [&](const FewRows& part) { kLoops[part.rows - 1](part, factor, block); });
  }
}

bool suits_dense_rows(const Matrices& right) {
  return right.columns.stride == 1 && right.columns.count % 8 == 0;
}

// The pieces are added as a LongSum adds them.
void multiply_dense_rows(const FewRows& product, Range terms, float* scratch) {
  static constexpr std::array kLoops{across<1, 8>, across<2, 4>, across<3, 2>, across<4, 2>};
  const bool is_wide = product.layout.columns.count % 32 == 0;
  const int count = product.rows * product.layout.columns.count;
  float* const sums = product.out;
  auto* const totals = reinterpret_cast<double*>(scratch);
  float* const group = scratch + 2 * count;
  fill_row(sums, 0.0F, count);
  int pieces = 0;
  for (int first = terms.begin; first < terms.end; ++pieces) {
    const int end = std::min(first + kLongestPiece, terms.end);
    for (; first < end; first += kTermsInBlock) {
      const Range block{first, std::min(first + kTermsInBlock, end)};
      fetch(product.right, block, product.layout.rows.stride, product.layout.columns.count);
      in_parts(product, kMostRows, [&](const FewRows& part) {
        if (part.rows <= 2 && !is_wide) {
          return in_parts(part, 1, [&](const FewRows& row) { across<1, 2>(row, block); });
        }
        kLoops[part.rows - 1](part, block);
      });
    }
    const bool is_last = end == terms.end;
    const bool ends_group = is_last ? pieces >= kPiecesInGroup : (pieces + 1) % kPiecesInGroup == 0;
#pragma clang loop unroll(disable)
    for (int i = 0; i < count; i += 4) {
      F32 sum = load(sums + i);
      if (pieces % kPiecesInGroup != 0) sum += load(group + i);
      if (ends_group) {
        F64x4& total = *reinterpret_cast<F64x4*>(totals + i);
        total = (pieces < kPiecesInGroup ? F64x4{} : total) + __builtin_convertvector(sum, F64x4);
        sum = __builtin_convertvector(total, F32);
      }
      store(group + i, sum);
      store(sums + i, is_last ? sum : F32{});
    }
  }
}

}  // namespace kestrel::gemm
