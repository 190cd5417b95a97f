#include "kernels/elementwise/math.h"

#include <cmath>
#include <numbers>

namespace kestrel::math {
namespace {

// Two registers each.
using U64 = uint64_t __attribute__((vector_size(32)));

// Adding this rounds a double to an integer, which is then in the low bits of the sum.
constexpr double kRounder = 0x1.8p52;
constexpr float kPi = std::numbers::pi_v<float>;

// Replaces `x` by a polynomial of it. Even and odd terms are summed apart, for a shorter chain.
template <double... Coefficients>
KESTREL_INLINE void evaluate(simd::F64x4& x) {
  constexpr std::array kList{Coefficients...};
  constexpr int kLast = kList.size() - 1;
  const simd::F64x4 square = x * x;
  std::array<simd::F64x4, 2> sums;
  simd::unroll<kLast + 1>([&](auto term) {
    constexpr int kPower = kLast - term();
    simd::F64x4& sum = sums[kPower % 2];
    if constexpr (term() < 2) {
      sum = stored<kList[kPower]> - simd::F64x4{};
    } else {
      sum = sum * square + stored<kList[kPower]>;
    }
  });
  x = sums[0] + sums[1] * x;
}

// x = 2^exponent * mantissa, with the mantissa between sqrt(1/2) and sqrt(2).
struct Factored {
  F32 exponent;
  F32 mantissa;
};

// Whether any lane is negative, zero, subnormal, infinite or NaN.
KESTREL_INLINE bool any_abnormal(F32 x) {
  return simd::any(~((x >= k<0x1p-126F>()) & (x < k<kInfinity>())));
}

KESTREL_INLINE Factored factor(F32 x, bool abnormal) {
  constexpr uint32_t kSqrtHalf = 0x3f3504f3;
  I32 shift{};
  if (abnormal) {
    shift = (x < 0x1p-126F) & 24;
    x = select(shift != 0, x * 0x1p24F, x);
  }
  const U32 bits = as<U32>(x) - k<kSqrtHalf>();
  return {__builtin_convertvector((as<I32>(bits) >> 23) - shift, F32),
          as<F32>((bits & k<0x007fffffU>()) + k<kSqrtHalf>())};
}

// x = quadrant * pi / 2 + rest, for |x| up to kLargeAngle.
struct Angle {
  U32 quadrant;      // in the low bits
  simd::F64x4 rest;  // as a float, it would lose its precision near a multiple of pi / 2
};
constexpr float kLargeAngle = 0x1p17F;

KESTREL_INLINE Angle reduce_angle(F32 x) {
  const F32 rounded = madd(x, k<2 / kPi>(), k<0x1.8p23F>());
  const simd::F64x4 n = __builtin_convertvector(rounded - k<0x1.8p23F>(), simd::F64x4);
  return {as<U32>(rounded), __builtin_convertvector(x, simd::F64x4) - n * stored<0x1.921fb544p0> -
                                n * stored<0x1.0b4611a626331p-34>};
}

[[gnu::noinline]] F32 redo_large(F32 x, F32 result, double (*function)(double)) {
#pragma clang loop unroll(disable)
  for (int i = 0; i < 4; ++i) {
    if (std::abs(x[i]) > kLargeAngle) result[i] = static_cast<float>(function(x[i]));
  }
  return result;
}

// sin(x + quarter_turns * pi / 2)
KESTREL_INLINE F32 shifted_sine(F32 x, int quarter_turns, double (*function)(double)) {
  const Angle angle = reduce_angle(x);
  const F32 r = __builtin_convertvector(angle.rest, F32);
  const F32 square = square_for_series(r);
  const F32 sine = r * polynomial<1.0F, -1 / 6.F, 1 / 120.F, -1 / 5040.F, 1 / 362880.F>(square);
  const F32 cosine =
      polynomial<1.0F, -1 / 2.F, 1 / 24.F, -1 / 720.F, 1 / 40320.F, -1 / 3628800.F>(square);
  const U32 quadrant = angle.quadrant + quarter_turns;
  const F32 result = signed_by(select((quadrant & 1) == 0, sine, cosine), as<F32>(quadrant << 30));
  return simd::any(abs(x) > k<kLargeAngle>()) ? redo_large(x, result, function) : result;
}

}  // namespace

F32 log(F32 x) {
  const bool abnormal = any_abnormal(x);
  const auto [exponent, mantissa] = factor(x, abnormal);
  // ln m = 2 atanh s
  const F32 s = (mantissa - k<1.0F>()) / (mantissa + k<1.0F>());
  const F32 series = s * polynomial<2.0F, 2 / 3.F, 2 / 5.F, 2 / 7.F, 2 / 9.F>(s * s);
  const F32 result = madd(exponent, k<std::numbers::ln2_v<float>>(), series);
  if (!abnormal) return result;
  return nan_where(x < 0.0F, select(x == 0.0F, k<-kInfinity>(), select(x < kInfinity, result, x)));
}

F32 log1p(F32 x) {
  const F32 sum = x + 1.0F;
  // What rounding took from the sum, times the logarithm's slope there.
  const F32 correction = (x - (sum - 1.0F)) / sum;
  return log(sum) + only(~is_nan(correction), correction);
}

// The exponent magnifies the logarithm's error, so both series run in doubles. The result is then
// exact wherever a float can be, as in 3^4.
F32 pow(F32 a, F32 b) {
  if (!simd::any(b != k<2.0F>())) return a * a;
  if (!simd::any(b != splat(b[0])) && b[0] >= 1 && b[0] <= 8 && b[0] == std::floor(b[0])) {
    const simd::F64x4 wide = __builtin_convertvector(a, simd::F64x4);
    simd::F64x4 power = wide;
    for (int rest = static_cast<int>(b[0]); rest > 1; --rest) power *= wide;
    return __builtin_convertvector(power, F32);
  }
  const bool abnormal = any_abnormal(a);
  const F32 base = abs(a);
  const auto [exponent, mantissa] = factor(base, abnormal);
  const simd::F64x4 m = __builtin_convertvector(mantissa, simd::F64x4);
  simd::F64x4 series = (m - stored<1.0>) / (m + stored<1.0>);
  const simd::F64x4 s = series * stored<2 * std::numbers::log2e>;
  series *= series;
  evaluate<1.0, 1. / 3, 1. / 5, 1. / 7, 1. / 9, 1. / 11, 1. / 13>(series);
  const simd::F64x4 power = (__builtin_convertvector(exponent, simd::F64x4) + s * series) *
                            __builtin_convertvector(b, simd::F64x4);

  const simd::F64x4 rounded = power + stored<kRounder + 1023>;
  series = (power - (rounded - stored<kRounder + 1023>)) * stored<std::numbers::ln2>;
  evaluate<1.0, 1.0, 1. / 2, 1. / 6, 1. / 24, 1. / 120, 1. / 720, 1. / 5040, 1. / 40320>(series);
  const simd::F64x4 scale = __builtin_bit_cast(simd::F64x4, __builtin_bit_cast(U64, rounded) << 52);
  F32 result = __builtin_convertvector(series * scale, F32);
  const I32 moderate = abs(__builtin_convertvector(power, F32)) < k<200.0F>();
  if (!abnormal && !simd::any(~moderate)) return result;

  const I32 extreme = ~moderate | (base == 0.0F) | (base == kInfinity);
  result = select(extreme, only((base > 1.0F) == (b > 0.0F), k<kInfinity>()), result);
  const I32 whole = floor(b) == b;
  const I32 odd = whole & (floor(b * 0.5F) != b * 0.5F);
  const I32 one = (b == 0.0F) | (a == 1.0F) | ((a == -1.0F) & whole);
  const I32 undefined = is_nan(a) | is_nan(b) | ((a < 0.0F) & (a > -kInfinity) & ~whole);
  return signed_by(select(one, k<1.0F>(), nan_where(undefined, result)), only(odd, a));
}

F32 sin(F32 x) { return shifted_sine(x, 0, std::sin); }
F32 cos(F32 x) { return shifted_sine(x, 1, std::cos); }

// In doubles, since near a pole one unit in the last place is a large error.
F32 tan(F32 x) {
  const auto [quadrant, r] = reduce_angle(x);
  // A convergent of Lambert's continued fraction.
  const simd::F64x4 s = r * r;
  const simd::F64x4 top = r * (135135 - s * (17325 - s * (378 - s)));
  const simd::F64x4 bottom = 135135 - s * (62370 - s * (3150 - s * 28));
  const F32 result = select((quadrant & 1) == 0, __builtin_convertvector(top / bottom, F32),
                            -__builtin_convertvector(bottom / top, F32));
  if (!simd::any(abs(x) > k<kLargeAngle>())) return result;
  return redo_large(x, result, [](double angle) { return std::sin(angle) / std::cos(angle); });
}

F32 atan2(F32 y, F32 x) {
  const F32 low = simd::min(abs(x), abs(y));
  const F32 high = simd::max(abs(x), abs(y));
  // Two zeros make no angle, and two infinities make a diagonal.
  const F32 ratio = only(low != 0.0F, select(low == high, k<1.0F>(), low / high));
  // Above tan(pi / 8), the series starts from the diagonal.
  const I32 far = ratio > 0.41421356F;
  const F32 t = select(far, (ratio - 1.0F) / (ratio + 1.0F), ratio);
  F32 angle =
      madd(t,
           polynomial<1.0F, -1 / 3.F, 1 / 5.F, -1 / 7.F, 1 / 9.F, -1 / 11.F, 1 / 13.F, -1 / 15.F>(
               square_for_series(t)),
           only(far, k<kPi / 4>()));
  angle = select(abs(y) > abs(x), kPi / 2 - angle, angle);
  angle = select(as<I32>(x) < 0, kPi - angle, angle);
  return nan_where(is_nan(x) | is_nan(y), signed_by(angle, y));
}

}  // namespace kestrel::math
