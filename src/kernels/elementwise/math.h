// Float functions of four lanes that several kernel families use.
#pragma once

#include <limits>

#include "kernels/simd.h"

namespace kestrel::math {

using simd::as;
using simd::F32;
using simd::I32;
using simd::madd;
using simd::select;
using simd::splat;
using simd::U32;

inline constexpr float kInfinity = std::numeric_limits<float>::infinity();
inline constexpr float kNaN = std::numeric_limits<float>::quiet_NaN();
inline constexpr uint32_t kSignBit = 0x80000000;

// Not const, so that the compiler cannot turn a load of it back into a literal.
template <auto Value>
inline auto stored = Value;

// A constant in every lane. It is one load, where V8 builds a vector literal from five
// instructions each time round a loop.
template <auto Value>
KESTREL_INLINE auto k() {
  return splat(stored<Value>);
}

KESTREL_INLINE I32 is_nan(F32 x) { return x != x; }
KESTREL_INLINE F32 abs(F32 x) { return __builtin_elementwise_abs(x); }
KESTREL_INLINE F32 sqrt(F32 x) { return __builtin_wasm_sqrt_f32x4(x); }
KESTREL_INLINE F32 floor(F32 x) { return __builtin_wasm_floor_f32x4(x); }
// `x`, negated where the sign bit of `sign` is set.
KESTREL_INLINE F32 signed_by(F32 x, F32 sign) {
  return as<F32>(as<U32>(x) ^ (as<U32>(sign) & k<kSignBit>()));
}
// `x` where `mask` is set, and 0 elsewhere.
KESTREL_INLINE F32 only(I32 mask, F32 x) { return as<F32>(as<I32>(x) & mask); }
// All bits set is a NaN.
KESTREL_INLINE F32 nan_where(I32 mask, F32 x) { return as<F32>(as<I32>(x) | mask); }

// NaN if either side is.
KESTREL_INLINE F32 maximum(F32 a, F32 b) { return nan_where(is_nan(b), simd::max(a, b)); }
KESTREL_INLINE F32 minimum(F32 a, F32 b) { return nan_where(is_nan(b), simd::min(a, b)); }
KESTREL_INLINE I32 maximum(I32 a, I32 b) { return simd::max(a, b); }
KESTREL_INLINE I32 minimum(I32 a, I32 b) { return simd::min(a, b); }

// The mask of the first `count` lanes.
KESTREL_INLINE I32 first_lanes(int count) { return I32{0, 1, 2, 3} < count; }

// Combines the four lanes, and gives the result in all of them.
template <class V, class Combine>
KESTREL_INLINE V across(V x, const Combine& combine) {
  x = combine(x, __builtin_shufflevector(x, x, 2, 3, 0, 1));
  return combine(x, __builtin_shufflevector(x, x, 1, 0, 3, 2));
}

// First + x * (Second + x * (...))
template <float First, float... Rest>
KESTREL_INLINE F32 polynomial(F32 x) {
  if constexpr (sizeof...(Rest) == 0) {
    return k<First>();
  } else {
    return madd(polynomial<Rest...>(x), x, k<First>());
  }
}

// The square of `x` for a series that starts with a constant. Some CPUs take a hundred cycles for a
// product that is subnormal, so a square that is too small to count is raised.
KESTREL_INLINE F32 square_for_series(F32 x) {
  const F32 raised = simd::max(abs(x), k<0x1p-20F>());
  return raised * raised;
}

// e^x = 2^n * (1 + fraction)
struct Exponential {
  U32 biased;  // holds n + 127 in its low bits
  F32 fraction;

  // 2^n, for -126 <= n <= 127, and 0 for n = -127.
  [[nodiscard]] KESTREL_INLINE F32 power() const { return as<F32>(biased << 23); }
};

KESTREL_INLINE Exponential split_exponential(F32 x) {
  // A sum near 1.5 * 2^23 has no bits left for a fraction, so adding rounds to an integer.
  constexpr float kRounder = 0x1.8p23F + 127;
  const F32 rounded = madd(x, k<1.44269504F>(), k<kRounder>());
  const F32 n = rounded - k<kRounder>();
  // ln 2 in two parts, the first so short that its product with n is exact.
  const F32 r = madd(n, k<-0x1.7f7d1cp-20F>(), madd(n, k<-0x1.62e4p-1F>(), x));
  // The Taylor series of (e^r - 1 - r) / r^2, economised for |r| <= ln 2 / 2.
  const F32 tail = polynomial<0.5F, 0.16666577F, 0.041666465F, 8.363123e-3F, 1.3933573e-3F>(r);
  return {as<U32>(rounded), r * madd(r, tail, k<1.0F>())};
}

// e^x for x <= 0. Results below 1e-38 may be 0.
KESTREL_INLINE F32 exp_of_negative(F32 x) {
  const Exponential e = split_exponential(simd::max(x, k<-88.0F>()));
  return (e.fraction + k<1.0F>()) * e.power();
}

// e^x - 1 for x <= 0.
KESTREL_INLINE F32 expm1_of_negative(F32 x) {
  const Exponential e = split_exponential(simd::max(x, k<-20.0F>()));
  return madd(e.power(), e.fraction, e.power() - k<1.0F>());
}

KESTREL_INLINE F32 exp(F32 x) {
  const Exponential e = split_exponential(simd::min(simd::max(x, k<-104.0F>()), k<89.0F>()));
  const F32 mantissa = e.fraction + k<1.0F>();
  // 2^n itself may be no float. So a large result is doubled last, and a small one is counted in
  // units of the least subnormal number, which no product ever is.
  const I32 is_small = x < k<-87.3365402F>();
  const U32 shift = (as<U32>(is_small) & k<149U>()) + as<U32>(x > k<1.0F>());
  const F32 scaled = mantissa * as<F32>((e.biased + shift) << 23);
  const F32 units = as<F32>(as<U32>(scaled + k<0x1p23F>()) - k<0x4b000000U>());
  return select(is_small, units, scaled + only(x > k<1.0F>(), scaled));
}

// These are accurate to a few units in the last place, and follow C99 on special values.
F32 log(F32 x);
F32 log1p(F32 x);
F32 pow(F32 a, F32 b);
F32 sin(F32 x);
F32 cos(F32 x);
F32 tan(F32 x);
F32 atan2(F32 y, F32 x);

}  // namespace kestrel::math
