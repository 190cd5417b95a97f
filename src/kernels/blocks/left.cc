#include "kernels/blocks/left.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "kernels/simd.h"

namespace kestrel::blocks {
namespace {

using namespace simd;

// The most that two signed bytes can hold: 127 * 256 + 127.
constexpr float kLargest = 32639;
// A float counts as large down to this share of its group's largest. The large ones are outliers if
// there are small ones too, and at most one in kRarity is large.
constexpr float kLargeShare = 1.0F / 128;
constexpr int kRarity = 8;

constexpr std::array<U8, 3> kOrders{
    U8{0, 1, 8, 9, 2, 3, 10, 11, 4, 5, 12, 13, 6, 7, 14, 15},
    U8{0, 1, 4, 5, 2, 3, 6, 7, 8, 9, 12, 13, 10, 11, 14, 15},
    U8{1, 5, 9, 13, 0, 4, 8, 12, 3, 7, 11, 15, 2, 6, 10, 14},
};

template <class Combine>
KESTREL_INLINE I32 across(I32 x, const Combine& combine) {
  x = combine(x, __builtin_shufflevector(x, x, 2, 3, 0, 1));
  return combine(x, __builtin_shufflevector(x, x, 1, 0, 3, 2));
}

KESTREL_INLINE int total_of(I32 x) {
  return across(x, [](I32 a, I32 b) { return a + b; })[0];
}

// As integers, which have the same order, and among which NaN is the greatest.
KESTREL_INLINE I32 magnitudes(const float* x) { return as<I32>(load(x)) & INT32_MAX; }

// Finds the largest magnitude, and returns the one above which there are outliers.
float bound_of(const float* x, int count, float& largest) {
  I32 top{};
#pragma clang loop unroll(disable)
  for (int i = 0; i < count; i += 8) top = max(top, max(magnitudes(x + i), magnitudes(x + i + 4)));
  top = across(top, [](I32 a, I32 b) { return max(a, b); });
  largest = as<F32>(top)[0];
  if (!(largest <= FLT_MAX)) return FLT_MAX;
  const F32 bound = as<F32>(top) * kLargeShare;
  I32 large{};
  I32 zeros{};
#pragma clang loop unroll(disable)
  for (int i = 0; i < count; i += 4) {
    large -= magnitudes(x + i) > as<I32>(bound);
    zeros -= magnitudes(x + i) == 0;
  }
  const int rare = total_of(large);
  return rare * kRarity <= count && rare + total_of(zeros) < count ? bound[0] : largest;
}

}  // namespace

void narrow_row(const LeftForm& form, const float* x, const LeftRow& to) {
  const auto order = as<v128_t>(kOrders[static_cast<int>(form.order)]);
  // A signed low byte borrows from the high one.
  const v128_t carry = wasm_i16x8_splat(form.order == Order::kDigits ? 128 : 0);
  // A sum near 1.5 * 2^23 has no bits left for a fraction, and holds an integer in its low ones.
  F32 rounder = splat(0x1.8p23F);
  pin(rounder);
  const int count = form.group;
  int16_t* integers = to.integers;
  Group* group = to.groups;
  int outliers = 0;
  std::array<float, kLongestGroup> kept;
  for (int first = 0; first < form.padded_depth; first += count, group += to.tile_rows) {
    const float* from = x + first;
    // Goes on with a copy, which lacks the outliers and has zeros beyond the row.
    const auto keep_up_to = [&](float bound) {
#pragma clang loop unroll(disable) vectorize(disable)
      for (int i = 0; i < count; ++i) {
        const float value = first + i < form.depth ? from[i] : 0;
        const bool stays = std::abs(value) <= bound;
        if (!stays) to.outliers[++outliers] = first + i;
        kept[i] = stays ? value : 0;
      }
      from = kept.data();
    };
    float largest = 0;
    float bound = first + count > form.depth ? FLT_MAX : bound_of(from, count, largest);
    for (bool is_cut = first + count > form.depth; is_cut || !(largest <= bound); is_cut = false) {
      keep_up_to(bound);
      bound = bound_of(from, count, largest);
    }
    const float unit = std::max(largest / kLargest, FLT_MIN);
    const F32 factor = splat(1 / unit);
    I32 sums{};
#pragma clang loop unroll(disable)
    for (int i = 0; i < count; i += 8, integers += 8 * to.tile_rows) {
      const auto whole = [&](int at) {
        return as<I32>(load(from + at) * factor + rounder) - as<I32>(rounder);
      };
      const I32 low = whole(i);
      const I32 high = whole(i + 4);
      sums += low + high;
      const v128_t lanes = wasm_i16x8_add(wasm_i16x8_narrow_i32x4(low, high), carry) ^ carry;
      wasm_v128_store(integers, wasm_i8x16_swizzle(lanes, order));
    }
    *group = {unit, total_of(sums) * form.sum_factor};
  }
  to.outliers[0] = outliers;
}

}  // namespace kestrel::blocks
