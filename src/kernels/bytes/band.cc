#include "kernels/bytes/band.h"

namespace kestrel::bytes {
namespace {

using namespace simd;

// Takes some rows of sums to the result, in panels from `columns.begin` on, of which `sums` and
// `out` are the first. A tail that only rounds is applied here.
template <int Rows, EpilogueParts Parts>
[[gnu::noinline]] void finish_rows(const Run& run, const int32_t* sums, int first_pixel,
                                   Range columns, float* out) {
  const Epilogue epilogue = run.epilogue;  // a copy, which no store can change
  const U32 lift = splat(static_cast<uint32_t>(run.form.lift()));
  const bool is_float = run.is_float;
  const bool rounds = epilogue.tail != nullptr && epilogue.tail->only_rounds();
  const int out_stride = run.layout.columns;
  const uint32_t* totals = run.packed + run.layout.column_sums + columns.begin;
  for (int column = columns.begin; column < columns.end;
       column += 8, pin(sums += 8), pin(totals += 8), out += 8) {
    const std::array excess{load(totals) * lift, load(totals + 4) * lift};
    std::array<std::array<F32, 2>, Rows> tile;
    const auto each = [&](const auto& finish) __attribute__((always_inline)) {
      unroll<2 * Rows>([&](auto n) { pin(tile[n / 2][n % 2] = finish(tile[n / 2][n % 2], n)); });
    };
    each([&](F32& /*unset*/, auto n) {
      constexpr int kOffset = n / 2 * kBlockColumns + n % 2 * 4;
      return as<F32>(as<U32>(load(sums + kOffset)) - excess[n % 2]);
    });
    if (Parts != EpilogueParts::kAny || is_float) {
      each([](F32 sum, int) { return __builtin_convertvector(as<I32>(sum), F32); });
      epilogue.template finish<Parts>(tile, column, [&](int i) { return first_pixel + i; });
      if (rounds) each([](F32 x, int) { return __builtin_wasm_nearest_f32x4(x); });
    }
    float* row = out;
    unroll<Rows>([&](int i) {
      pin(row += i > 0 ? out_stride : 0);
      unroll<2>([&](int j) { store(row + 4 * j, tile[i][j]); });
    });
  }
}

void finish_block(const Run& run, const Block& block, int first_pixel) {
  using enum EpilogueParts;
  const int stride = run.layout.columns;
  const int end = std::min(block.columns.end, stride);
  const Range whole{block.columns.begin, end & -8};
  // A float stands for an int32 too.
  float* const out = static_cast<float*>(run.out) + first_pixel * stride + whole.begin;
  const auto finish = [&](auto kernel, int row) {
    kernel(run, block.sums + row * kBlockColumns, first_pixel + row, whole, out + row * stride);
  };
  const bool is_usual = run.is_float && run.epilogue.parts() == kScale;
  int row = 0;
  for (; row + 4 <= block.rows; row += 4) {
    finish(is_usual ? finish_rows<4, kScale> : finish_rows<4, kAny>, row);
  }
  for (; row < block.rows; ++row) finish(finish_rows<1, kAny>, row);
  for (row = 0; whole.end < end && row < block.rows; ++row) {
    std::array<float, 8> rest;
    finish_rows<1, kAny>(run, block.sums + row * kBlockColumns + whole.size(), first_pixel + row,
                         {whole.end, end}, rest.data());
    copy_row(out + row * stride + whole.size(), rest.data(), end - whole.end);
  }
  const Tail* const tail = run.epilogue.tail;
  if (tail == nullptr || tail->only_rounds()) return;
  if (end - whole.begin == stride) return tail->apply(out, block.rows * stride);
  for (row = 0; row < block.rows; ++row) tail->apply(out + row * stride, end - whole.begin);
}

// Takes each row's sum times each column's zero point off the sums.
void centre_weights(const Block& block, const uint32_t* row_sums, const uint32_t* zero_points) {
  for (int row = 0; row < block.rows; ++row) {
    int32_t* sums = block.sums + row * kBlockColumns;
    for (int column = block.columns.begin; column < block.columns.end; column += 4, sums += 4) {
      store(sums, as<I32>(as<U32>(load(sums)) - load(zero_points + column) * row_sums[row]));
    }
  }
}

}  // namespace

void multiply_band(const Run& run, const uint8_t* left, int left_stride, Range pixels,
                   Range columns, int32_t* scratch) {
  const Layout& layout = run.layout;
  Block block{left,
              left_stride,
              pixels.size(),
              reinterpret_cast<const int8_t*>(run.packed + layout.weights),
              layout.padded_depth,
              layout.padded_columns,
              {},
              scratch};
  const bool has_zero_points = run.packed[kHasZeroPoints] != 0;
  std::array<uint32_t, kBlockRows> row_sums;
  for (int row = 0; has_zero_points && row < block.rows; ++row) {
    row_sums[row] = sum_row(run.form, left + row * left_stride, layout.depth);
  }
  for (int column = columns.begin; column < columns.end; column += kBlockColumns) {
    block.columns = {column, std::min(column + kBlockColumns, columns.end)};
    layout.tile_for(run.packed).multiply(block);
    if (has_zero_points) centre_weights(block, row_sums.data(), run.packed + layout.zero_points);
    finish_block(run, block, pixels.begin);
  }
}

}  // namespace kestrel::bytes
