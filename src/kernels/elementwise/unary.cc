#include <cmath>
#include <numbers>

#include "kernels/elementwise/loop.h"
#include "kernels/elementwise/math.h"

namespace kestrel {
namespace math {
namespace {

using simd::max;
using simd::min;

constexpr auto kNeg = [](auto x) { return -x; };
constexpr auto kSquare = [](auto x) { return x * x; };
constexpr auto kRelu = [](auto x) { return max(x, decltype(x){}); };
constexpr auto kRelu6 = [](auto x) { return min(kRelu(x), decltype(x){} + 6); };
constexpr auto kSignInt = [](I32 x) { return (x < 0) - (x > 0); };
constexpr auto kAbsInt = [](I32 x) { return wasm_i32x4_abs(x); };
constexpr auto kNot = [](simd::U8 x) { return x ^ 1; };

F32 sign(F32 x) { return __builtin_convertvector((x < 0.0F) - (x > 0.0F), F32); }
F32 ceil(F32 x) { return __builtin_wasm_ceil_f32x4(x); }
F32 round(F32 x) { return __builtin_wasm_nearest_f32x4(x); }
F32 reciprocal(F32 x) { return 1.0F / x; }
F32 rsqrt(F32 x) { return 1.0F / sqrt(x); }
I32 is_inf(F32 x) { return abs(x) == kInfinity; }
I32 is_finite(F32 x) { return abs(x) < kInfinity; }

F32 expm1(F32 x) {
  const F32 below = expm1_of_negative(-abs(x));
  return select(x > 0.0F, -below * exp(x), below);
}

F32 sigmoid(F32 x) {
  const F32 e = exp_of_negative(-abs(x));
  return select(x > 0.0F, k<1.0F>(), e) / (e + k<1.0F>());
}

F32 softplus(F32 x) { return max(x, F32{}) + log1p(exp_of_negative(-abs(x))); }

F32 elu(F32 x) { return select(x < 0.0F, expm1_of_negative(min(x, F32{})), x); }

F32 selu(F32 x) {
  return select(x < 0.0F, expm1_of_negative(min(x, F32{})) * k<1.75809934F>(),
                x * k<1.05070099F>());
}

// Formula 7.1.26 of Abramowitz and Stegun bounds only the absolute error, so small arguments take
// the Taylor series.
F32 erf(F32 x) {
  const F32 square = square_for_series(x);
  const F32 near =
      x * k<std::numbers::inv_sqrtpi_v<float>>() *
      polynomial<2.0F, -2 / 3.F, 1 / 5.F, -1 / 21.F, 1 / 108.F, -1 / 660.F, 1 / 4680.F>(square);
  const F32 t = k<1.0F>() / madd(abs(x), k<0.3275911F>(), k<1.0F>());
  const F32 tail =
      t * polynomial<0.254829592F, -0.284496736F, 1.421413741F, -1.453152027F, 1.061405429F>(t);
  return select(square < k<0.4F>(), near,
                signed_by(k<1.0F>() - tail * exp_of_negative(-square), x));
}

F32 other_leg(F32 x) { return sqrt((1.0F - x) * (1.0F + x)); }
F32 asin(F32 x) { return atan2(x, other_leg(x)); }
F32 acos(F32 x) { return atan2(other_leg(x), x); }
F32 atan(F32 x) { return atan2(x, k<1.0F>()); }

// e^|x| / 2, which is still finite where e^|x| is not.
KESTREL_INLINE F32 half_exp(F32 x) {
  const F32 root = exp(abs(x) * 0.5F);
  return root * 0.5F * root;
}

F32 sinh(F32 x) { return signed_by(abs(expm1_of_negative(abs(x) * k<-2.0F>())) * half_exp(x), x); }

F32 cosh(F32 x) {
  const F32 half = half_exp(x);
  return half + 0.25F / half;
}

F32 tanh(F32 x) {
  const F32 e = expm1_of_negative(abs(x) * k<-2.0F>());
  return signed_by(abs(e) / (e + k<2.0F>()), x);
}

// ln(1 + argument) for a small x, and ln 2x where squaring x could overflow.
KESTREL_INLINE F32 area(F32 x, F32 argument) {
  const I32 large = x > 0x1p24F;
  return log1p(select(large, x, argument)) + only(large, k<std::numbers::ln2_v<float>>());
}

F32 asinh(F32 x) {
  return signed_by(
      area(abs(x), abs(x) * (1.0F + abs(x) / (1.0F + sqrt(square_for_series(x) + 1.0F)))), x);
}

F32 acosh(F32 x) { return nan_where(x < 1.0F, area(x, x - 1.0F + sqrt((x - 1.0F) * (x + 1.0F)))); }

F32 atanh(F32 x) { return signed_by(0.5F * log1p(2.0F * abs(x) / (1.0F - abs(x))), x); }

F32 real_part(F32 real, F32 /*imaginary*/) { return real; }
F32 imaginary_part(F32 /*real*/, F32 imaginary) { return imaginary; }

// The squares of floats neither overflow nor vanish as doubles.
F32 magnitude(F32 real, F32 imaginary) {
  F32 result;
  for (int i = 0; i < 4; ++i) {
    result[i] = std::sqrt(double{real[i]} * real[i] + double{imaginary[i]} * imaginary[i]);
  }
  return select(is_inf(real) | is_inf(imaginary), k<kInfinity>(), result);
}

template <auto Function>
void parts_loop(const void* a, const void* /*b*/, const void* /*c*/, void* out, int count) {
  for (int i = 0; i < count; i += 4) {
    const F32 low = simd::load(static_cast<const float*>(a) + 2 * i);
    const F32 high = simd::load(static_cast<const float*>(a) + 2 * i + 4);
    simd::store(static_cast<float*>(out) + i,
                Function(__builtin_shufflevector(low, high, 0, 2, 4, 6),
                         __builtin_shufflevector(low, high, 1, 3, 5, 7)));
  }
}

template <auto Function>
constexpr ElementOp on_parts(int cycles = 2) {
  return {parts_loop<Function>, DType::kFloat32, cycles};
}

constexpr auto kTable = [] {
  constexpr ElementOp kNo;
  using F = ElementFunction;
  FunctionTable<F::kNeg, F::kImag> t;
  t[F::kNeg] = {on_float32<kNeg>(), on_int32<kNeg, uint32_t>(), kNo, on_complex64<kNeg>()};
  t[F::kRelu] = {on_float32<kRelu>(), on_int32<kRelu>()};
  t[F::kRelu6] = {on_float32<kRelu6>(), on_int32<kRelu6>()};
  t[F::kAbs] = {on_float32<abs>(), on_int32<kAbsInt>(), kNo, on_parts<magnitude>(30)};
  t[F::kSign] = {on_float32<sign, 3>(), on_int32<kSignInt>()};
  t[F::kSquare] = {on_float32<kSquare>(), on_int32<kSquare, uint32_t>()};
  t[F::kCeil] = {on_float32<ceil>()};
  t[F::kFloor] = {on_float32<floor>()};
  t[F::kRound] = {on_float32<round>()};
  t[F::kReciprocal] = {on_float32<reciprocal, 4>()};
  t[F::kSqrt] = {on_float32<sqrt, 4>()};
  t[F::kRsqrt] = {on_float32<rsqrt, 8>()};
  t[F::kExp] = {on_float32<exp, 12>()};
  t[F::kExpm1] = {on_float32<expm1, 24>()};
  t[F::kLog] = {on_float32<log, 20>()};
  t[F::kLog1p] = {on_float32<log1p, 30>()};
  t[F::kSigmoid] = {on_float32<sigmoid, 12>()};
  t[F::kSoftplus] = {on_float32<softplus, 40>()};
  t[F::kElu] = {on_float32<elu, 10>()};
  t[F::kSelu] = {on_float32<selu, 10>()};
  t[F::kErf] = {on_float32<erf, 24>()};
  t[F::kSin] = {on_float32<sin, 30>()};
  t[F::kCos] = {on_float32<cos, 30>()};
  t[F::kTan] = {on_float32<tan, 60>()};
  t[F::kAsin] = {on_float32<asin, 35>()};
  t[F::kAcos] = {on_float32<acos, 35>()};
  t[F::kAtan] = {on_float32<atan, 30>()};
  t[F::kSinh] = {on_float32<sinh, 24>()};
  t[F::kCosh] = {on_float32<cosh, 16>()};
  t[F::kTanh] = {on_float32<tanh, 12>()};
  t[F::kAsinh] = {on_float32<asinh, 40>()};
  t[F::kAcosh] = {on_float32<acosh, 40>()};
  t[F::kAtanh] = {on_float32<atanh, 35>()};
  t[F::kIsNan] = {testing<float, is_nan>()};
  t[F::kIsInf] = {testing<float, is_inf>()};
  t[F::kIsFinite] = {testing<float, is_finite>()};
  t[F::kNot] = {kNo, kNo, on_bool<kNot>()};
  t[F::kReal] = {kNo, kNo, kNo, on_parts<real_part>()};
  t[F::kImag] = {kNo, kNo, kNo, on_parts<imaginary_part>()};
  return t;
}();

}  // namespace
}  // namespace math

const ElementOps& unary_ops(ElementFunction function) { return math::kTable[function]; }

}  // namespace kestrel
