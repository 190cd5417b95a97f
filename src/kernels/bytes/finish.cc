#include "kernels/bytes/finish.h"

#include <cstring>

namespace kestrel::bytes {
namespace {

using namespace simd;

// Takes some rows of sums to the result, in panels from `columns.begin` on, of which `sums` and
// `out` are the first.
template <int Rows, EpilogueParts Parts>
[[gnu::noinline]] void finish_rows(const Finish& run, const int32_t* sums, int first_pixel,
                                   Range columns, float* out) {
  const Epilogue epilogue = run.epilogue;  // a copy, which no store can change
  const bool is_float = run.dtype == DType::kFloat32;
  const int out_stride = run.columns;
  for (int column = columns.begin; column < columns.end; column += 8, pin(sums += 8), out += 8) {
    std::array<std::array<F32, 2>, Rows> tile;
    const auto each = [&](const auto& finish) __attribute__((always_inline)) {
      unroll<2 * Rows>([&](auto n) { pin(tile[n / 2][n % 2] = finish(tile[n / 2][n % 2], n)); });
    };
    each([&](F32& /*unset*/, auto n) {
      constexpr int kOffset = n / 2 * kBlockColumns + n % 2 * 4;
      return as<F32>(load(sums + kOffset));
    });
    if (Parts != EpilogueParts::kAny || is_float) {
      each([](F32 sum, int) { return __builtin_convertvector(as<I32>(sum), F32); });
      epilogue.template finish<Parts>(tile, column, [&](int i) { return first_pixel + i; });
    }
    float* row = out;
    unroll<Rows>([&](int i) {
      pin(row += i > 0 ? out_stride : 0);
      unroll<2>([&](int j) { store(row + 4 * j, tile[i][j]); });
    });
  }
}

void finish_words(const Finish& run, const int32_t* sums, int rows, Range part, int first_pixel) {
  using enum EpilogueParts;
  const int stride = run.columns;
  const int end = std::min(part.end, stride);
  const Range whole{part.begin, end & -8};
  // A float stands for an int32 too.
  float* const out = static_cast<float*>(run.out) + first_pixel * stride + whole.begin;
  const auto finish = [&](auto kernel, int row) {
    kernel(run, sums + row * kBlockColumns, first_pixel + row, whole, out + row * stride);
  };
  const bool is_usual = run.dtype == DType::kFloat32 && run.epilogue.parts() == kScale;
  int row = 0;
  for (; row + 4 <= rows; row += 4) {
    finish(is_usual ? finish_rows<4, kScale> : finish_rows<4, kAny>, row);
  }
  for (; row < rows; ++row) finish(finish_rows<1, kAny>, row);
  for (row = 0; whole.end < end && row < rows; ++row) {
    std::array<float, 8> rest;
    finish_rows<1, kAny>(run, sums + row * kBlockColumns + whole.size(), first_pixel + row,
                         {whole.end, end}, rest.data());
    copy_row(out + row * stride + whole.size(), rest.data(), end - whole.end);
  }
  const Tail* const tail = run.epilogue.tail;
  if (tail == nullptr) return;
  if (end - whole.begin == stride) return tail->apply(out, rows * stride);
  for (row = 0; row < rows; ++row) tail->apply(out + row * stride, end - whole.begin);
}

// Eight columns of two rows fill a vector.
template <bool kHasTerms>
void finish_bytes(const Finish& run, const int32_t* sums, int rows, Range part, int first_pixel,
                  const uint32_t* terms) {
  const Rounding rounding = run.rounding;
  const int stride = run.columns;
  uint8_t* out = static_cast<uint8_t*>(run.out) + first_pixel * stride + part.begin;
  const float* factors = run.factors + part.begin;
  for (int column = part.begin; column < part.end;
       column += 8, sums += 8, out += 8, pin(factors += 8)) {
    const std::array scales{load(factors), load(factors + 4)};
    const uint32_t* term = terms;
    const auto half = [&](const int32_t* from) __attribute__((always_inline)) {
      const U32 shift = kHasTerms ? splat(*term++) : U32{};
      const auto scaled = [&](int j) __attribute__((always_inline)) {
        return __builtin_convertvector(as<I32>(as<U32>(load(from + 4 * j)) + shift), F32) *
               scales[j];
      };
      return rounding.half(scaled(0), scaled(1));
    };
    const int32_t* from = sums;
    uint8_t* to = out;
    int rest = rows;
    if (column + 8 <= stride) {
#pragma clang loop unroll(disable)
      for (; rest >= 2; rest -= 2, pin(from += 2 * kBlockColumns), to += 2 * stride) {
        const v128_t upper = half(from);
        const v128_t both = rounding.join(upper, half(from + kBlockColumns));
        wasm_v128_store64_lane(to, both, 0);
        wasm_v128_store64_lane(to + stride, both, 1);
      }
    }
#pragma clang loop unroll(disable)
    for (; rest > 0; --rest, from += kBlockColumns, to += stride) {
      const v128_t one = half(from);
      store_bytes(to, rounding.join(one, one), std::min(8, stride - column));
    }
  }
}

}  // namespace

void Finish::operator()(const int32_t* sums, int rows, Range part, int pixel,
                        const uint32_t* terms) const {
  if (factors == nullptr) return finish_words(*this, sums, rows, part, pixel);
  (terms != nullptr ? finish_bytes<true> : finish_bytes<false>)(*this, sums, rows, part, pixel,
                                                                terms);
}

KESTREL_COLD Finisher::Finisher(const ByteProduct& product, Scratch& scratch, int weights_input)
    : dtype_(product.dtypes.result),
      clamp_(product.clamp),
      columns_(product.columns),
      weights_input_(weights_input),
      epilogue_(product.epilogue, columns_, scratch, weights_input),
      offsets_(scratch.reserve<uint32_t>(columns_)) {}

Finish Finisher::bind(const Operands& operands) const {
  const bool is_bytes = size_of(dtype_) == 1;
  uint32_t* const offsets = offsets_.in(operands);
  is_bytes ? std::memcpy(offsets, operands.in(weights_input_ + kBias), size_t{4} * columns_)
           : std::memset(offsets, 0, size_t{4} * columns_);
  return {dtype_,
          columns_,
          offsets,
          epilogue_.bind(operands),
          is_bytes ? operands.in<float>(weights_input_ + kFactors) : nullptr,
          {dtype_, is_bytes ? *operands.in<int32_t>(weights_input_ + kResultZero) : 0, clamp_},
          operands.out()};
}

}  // namespace kestrel::bytes
