// What the rows of table.cc compute, where that takes more than a line.
#pragma once

#include <cmath>
#include <numbers>

#include "kernels/elementwise/math.h"

namespace kestrel::math {

using simd::max;
using simd::min;

// ---- Of vectors ----

inline F32 sign(F32 x) { return __builtin_convertvector((x < 0.0F) - (x > 0.0F), F32); }
inline F32 ceil(F32 x) { return __builtin_wasm_ceil_f32x4(x); }
inline F32 round(F32 x) { return __builtin_wasm_nearest_f32x4(x); }
inline F32 reciprocal(F32 x) { return 1.0F / x; }
inline F32 rsqrt(F32 x) { return 1.0F / sqrt(x); }
inline I32 is_inf(F32 x) { return abs(x) == kInfinity; }
inline I32 is_finite(F32 x) { return abs(x) < kInfinity; }

inline F32 expm1(F32 x) {
  const F32 below = expm1_of_negative(-abs(x));
  return select(x > 0.0F, -below * exp(x), below);
}

inline F32 sigmoid(F32 x) {
  const F32 e = exp_of_negative(-abs(x));
  return select(x > 0.0F, k<1.0F>(), e) / (e + k<1.0F>());
}

inline F32 softplus(F32 x) { return max(x, F32{}) + log1p(exp_of_negative(-abs(x))); }

inline F32 elu(F32 x) { return select(x < 0.0F, expm1_of_negative(min(x, F32{})), x); }

inline F32 selu(F32 x) {
  return select(x < 0.0F, expm1_of_negative(min(x, F32{})) * k<1.75809934F>(),
                x * k<1.05070099F>());
}

// The quotient is a minimax fit of erf(x) / x, up to where erf rounds to 1. Beyond that it stands
// still, so the product passes 1 and is clamped.
inline F32 erf(F32 x) {
  const F32 square = min(square_for_series(x), k<3.92F * 3.92F>());
  const F32 above = polynomial<1.12837911F, 0.190407023F, 0.0527487993F, 3.76564194e-3F,
                               2.84883485e-4F, 2.05008541e-6F>(square);
  const F32 below =
      polynomial<1.0F, 0.502076566F, 0.114109345F, 0.014969266F, 1.16254191e-3F, 3.80917372e-5F>(
          square);
  return min(max(x * (above / below), k<-1.0F>()), k<1.0F>());
}

inline F32 other_leg(F32 x) { return sqrt((1.0F - x) * (1.0F + x)); }
inline F32 asin(F32 x) { return atan2(x, other_leg(x)); }
inline F32 acos(F32 x) { return atan2(other_leg(x), x); }
inline F32 atan(F32 x) { return atan2(x, k<1.0F>()); }

// e^|x| / 2, which is still finite where e^|x| is not.
KESTREL_INLINE F32 half_exp(F32 x) {
  const F32 root = exp(abs(x) * 0.5F);
  return root * 0.5F * root;
}

inline F32 sinh(F32 x) {
  return signed_by(abs(expm1_of_negative(abs(x) * k<-2.0F>())) * half_exp(x), x);
}

inline F32 cosh(F32 x) {
  const F32 half = half_exp(x);
  return half + 0.25F / half;
}

inline F32 tanh(F32 x) {
  const F32 e = expm1_of_negative(abs(x) * k<-2.0F>());
  return signed_by(abs(e) / (e + k<2.0F>()), x);
}

// ln(1 + argument) for a small x, and ln 2x where squaring x could overflow.
KESTREL_INLINE F32 area(F32 x, F32 argument) {
  const I32 large = x > 0x1p24F;
  return log1p(select(large, x, argument)) + only(large, k<std::numbers::ln2_v<float>>());
}

inline F32 asinh(F32 x) {
  return signed_by(
      area(abs(x), abs(x) * (1.0F + abs(x) / (1.0F + sqrt(square_for_series(x) + 1.0F)))), x);
}

inline F32 acosh(F32 x) {
  return nan_where(x < 1.0F, area(x, x - 1.0F + sqrt((x - 1.0F) * (x + 1.0F))));
}

inline F32 atanh(F32 x) { return signed_by(0.5F * log1p(2.0F * abs(x) / (1.0F - abs(x))), x); }

inline F32 real_part(F32 real, F32 /*imaginary*/) { return real; }
inline F32 imaginary_part(F32 /*real*/, F32 imaginary) { return imaginary; }

// The squares of floats neither overflow nor vanish as doubles.
inline F32 magnitude(F32 real, F32 imaginary) {
  F32 result;
  for (int i = 0; i < 4; ++i) {
    result[i] = std::sqrt(double{real[i]} * real[i] + double{imaginary[i]} * imaginary[i]);
  }
  return select(is_inf(real) | is_inf(imaginary), k<kInfinity>(), result);
}

inline F32 divide(F32 a, F32 b) { return a / b; }
inline F32 floor_divide(F32 a, F32 b) { return floor(a / b); }
inline F32 step(F32 a, F32 b) { return nan_where(is_nan(a), select(a > 0.0F, splat(1.0F), b)); }
inline I32 step_int(I32 a, I32 b) { return a > 0 ? splat(1) : b; }
inline F32 elu_backprop(F32 dy, F32 y) { return select(y >= 0.0F, dy, dy * (y + 1.0F)); }

inline F32 multiply_complex(F32 a, F32 b) {
  const F32 turned = __builtin_shufflevector(a, -a, 5, 0, 7, 2);
  return a * __builtin_shufflevector(b, b, 0, 0, 2, 2) +
         turned * __builtin_shufflevector(b, b, 1, 1, 3, 3);
}

inline void complex_loop(const void* a, const void* b, const void* /*c*/, void* out, int count) {
  for (int i = 0; i < count; i += 4) {
    const F32 real = simd::load(static_cast<const float*>(a) + i);
    const F32 imaginary = simd::load(static_cast<const float*>(b) + i);
    float* to = static_cast<float*>(out) + 2 * i;
    simd::store(to, __builtin_shufflevector(real, imaginary, 0, 4, 1, 5));
    simd::store(to + 4, __builtin_shufflevector(real, imaginary, 2, 6, 3, 7));
  }
}

inline void norm_factor_loop(const void* scale, const void* variance, const void* epsilon,
                             void* out, int count) {
  for (int i = 0; i < count; i += 4) {
    const auto at = [&](const void* x) { return simd::load(static_cast<const float*>(x) + i); };
    simd::store(static_cast<float*>(out) + i, at(scale) / sqrt(at(variance) + at(epsilon)));
  }
}

// ---- Of numbers ----

// The C library's log, on which its asinh and acosh build too, has 4 KB of tables.
inline double plain_log(double x) {
  int exponent = 0;
  double fraction = std::frexp(x, &exponent);
  if (fraction < std::numbers::sqrt2 / 2) fraction *= 2, --exponent;
  return std::log1p(fraction - 1) + exponent * std::numbers::ln2;
}

inline double plain_asinh(double x) {
  const double size = std::abs(x);
  return std::copysign(size > 0x1p28 ? plain_log(size) + std::numbers::ln2
                                     : std::log1p(size + x * x / (1 + std::sqrt(x * x + 1))),
                       x);
}

inline double plain_acosh(double x) {
  if (x > 0x1p28) return plain_log(x) + std::numbers::ln2;
  return x < 1 ? kNaN : std::log1p(x - 1 + std::sqrt((x - 1) * (x + 1)));
}

// WebAssembly traps on a zero divisor, and on the one quotient that overflows.
template <class T>
T quotient(T a, T b) {
  if (std::is_signed_v<T> && b == T(-1)) return static_cast<T>(-static_cast<uint64_t>(a));
  return b == 0 ? 0 : a / b;
}

template <class T>
T floor_quotient(T a, T b) {
  if (b == 0 || b == -1) return quotient(a, b);
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

template <class T>
T with_sign_of_divisor(T remainder, T b) {
  return remainder != 0 && (remainder < 0) != (b < 0) ? remainder + b : remainder;
}

template <class T>
T modulo(T a, T b) {
  if constexpr (std::is_same_v<T, float>) {
    // Below this quotient, its product with b is exact as a double.
    const double whole = std::trunc(double{a} / b);
    if (std::abs(whole) < 0x1p28 && std::isfinite(b)) {
      return with_sign_of_divisor(static_cast<float>(a - whole * b), b);
    }
  }
  if constexpr (std::is_floating_point_v<T>) {
    return with_sign_of_divisor(static_cast<T>(std::fmod(double{a}, double{b})), b);
  } else {
    return b == 0 || (std::is_signed_v<T> && b == T(-1)) ? 0 : with_sign_of_divisor<T>(a % b, b);
  }
}

template <class T>
T power(T base, T exponent) {
  // The fraction is truncated, and only 1 and -1 leave anything.
  if (exponent < 0 && base != 1 && base != T(-1)) return 0;
  using Bits = std::make_unsigned_t<T>;
  Bits result = 1;
  Bits factor = base;
  for (Bits rest = exponent; rest != 0; rest >>= 1, factor *= factor) {
    if ((rest & 1) != 0) result *= factor;
  }
  return static_cast<T>(result);
}

}  // namespace kestrel::math
