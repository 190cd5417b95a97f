#include <cmath>

#include "kernels/elementwise/loop.h"
#include "kernels/elementwise/math.h"

namespace kestrel {
namespace math {
namespace {

constexpr auto kAdd = [](auto a, auto b) { return a + b; };
constexpr auto kSub = [](auto a, auto b) { return a - b; };
constexpr auto kMul = [](auto a, auto b) { return a * b; };
constexpr auto kMinimum = [](auto a, auto b) { return minimum(a, b); };
constexpr auto kMaximum = [](auto a, auto b) { return maximum(a, b); };
constexpr auto kSquaredDifference = [](auto a, auto b) { return (a - b) * (a - b); };
constexpr auto kEqual = [](auto a, auto b) { return a == b; };
constexpr auto kNotEqual = [](auto a, auto b) { return a != b; };
constexpr auto kLess = [](auto a, auto b) { return a < b; };
constexpr auto kLessEqual = [](auto a, auto b) { return a <= b; };
constexpr auto kAnd = [](auto a, auto b) { return a & b; };
constexpr auto kOr = [](auto a, auto b) { return a | b; };
constexpr auto kXor = [](auto a, auto b) { return a ^ b; };

F32 divide(F32 a, F32 b) { return a / b; }
F32 floor_divide(F32 a, F32 b) { return floor(a / b); }
F32 step(F32 a, F32 b) { return nan_where(is_nan(a), select(a > 0.0F, splat(1.0F), b)); }
I32 step_int(I32 a, I32 b) { return a > 0 ? splat(1) : b; }
F32 elu_backprop(F32 dy, F32 y) { return select(y >= 0.0F, dy, dy * (y + 1.0F)); }

F32 multiply_complex(F32 a, F32 b) {
  const F32 turned = __builtin_shufflevector(a, -a, 5, 0, 7, 2);
  return a * __builtin_shufflevector(b, b, 0, 0, 2, 2) +
         turned * __builtin_shufflevector(b, b, 1, 1, 3, 3);
}

// WebAssembly traps on a zero divisor, and on the one quotient that overflows.
int quotient(int a, int b) {
  if (b == -1) return static_cast<int>(-static_cast<uint32_t>(a));
  return b == 0 ? 0 : a / b;
}

int floor_quotient(int a, int b) {
  if (b == 0 || b == -1) return quotient(a, b);
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

template <class T>
T with_sign_of_divisor(T remainder, T b) {
  return remainder != 0 && (remainder < 0) != (b < 0) ? remainder + b : remainder;
}

int modulo_int(int a, int b) { return b == 0 || b == -1 ? 0 : with_sign_of_divisor(a % b, b); }

float modulo(float a, float b) {
  // Below this quotient, its product with b is exact as a double.
  const double whole = std::trunc(double{a} / b);
  const bool exact = std::abs(whole) < 0x1p28 && std::isfinite(b);
  return with_sign_of_divisor(exact ? static_cast<float>(a - whole * b) : std::fmod(a, b), b);
}

int power_int(int base, int exponent) {
  // The fraction is truncated, and only 1 and -1 leave anything.
  if (exponent < 0 && base != 1 && base != -1) return 0;
  uint32_t result = 1;
  uint32_t factor = base;
  for (uint32_t rest = exponent; rest != 0; rest >>= 1, factor *= factor) {
    if ((rest & 1) != 0) result *= factor;
  }
  return static_cast<int>(result);
}

// For functions that have no vector instructions.
template <class T, auto Function>
void scalar_loop(const void* a, const void* b, const void* /*c*/, void* out, int count) {
#pragma clang loop vectorize(disable) unroll(disable)
  for (int i = 0; i < count; ++i) {
    static_cast<T*>(out)[i] = Function(static_cast<const T*>(a)[i], static_cast<const T*>(b)[i]);
  }
}

template <auto Function>
constexpr ElementOp on_each_int32() {
  return {scalar_loop<int, Function>, DType::kInt32, 40};
}

void complex_loop(const void* a, const void* b, const void* /*c*/, void* out, int count) {
  for (int i = 0; i < count; i += 4) {
    const F32 real = simd::load(static_cast<const float*>(a) + i);
    const F32 imaginary = simd::load(static_cast<const float*>(b) + i);
    float* to = static_cast<float*>(out) + 2 * i;
    simd::store(to, __builtin_shufflevector(real, imaginary, 0, 4, 1, 5));
    simd::store(to + 4, __builtin_shufflevector(real, imaginary, 2, 6, 3, 7));
  }
}

void norm_factor_loop(const void* scale, const void* variance, const void* epsilon, void* out,
                      int count) {
  for (int i = 0; i < count; i += 4) {
    const auto at = [&](const void* x) { return simd::load(static_cast<const float*>(x) + i); };
    simd::store(static_cast<float*>(out) + i, at(scale) / sqrt(at(variance) + at(epsilon)));
  }
}

template <auto Function>
constexpr ElementOps arithmetic(ElementOp complex = {}) {
  return {on_float32<Function>(), on_int32<Function, uint32_t>(), {}, complex};
}

template <auto Function>
constexpr ElementOps comparison() {
  return {testing<float, Function>(), testing<int32_t, Function>()};
}

template <auto Function>
constexpr ElementOps logic() {
  return {ElementOp{}, on_int32<Function>(), on_bool<Function>()};
}

constexpr auto kTable = [] {
  using F = ElementFunction;
  FunctionTable<F::kAdd, F::kXor> t;
  t[F::kAdd] = arithmetic<kAdd>(on_complex64<kAdd>());
  t[F::kSub] = arithmetic<kSub>(on_complex64<kSub>());
  t[F::kMul] = arithmetic<kMul>(on_complex64<multiply_complex>());
  t[F::kDiv] = {on_float32<divide, 4>(), on_each_int32<quotient>()};
  t[F::kFloorDiv] = {on_float32<floor_divide, 5>(), on_each_int32<floor_quotient>()};
  t[F::kMod] = {ElementOp{scalar_loop<float, modulo>, DType::kFloat32, 60},
                on_each_int32<modulo_int>()};
  t[F::kMinimum] = {on_float32<kMinimum, 2>(), on_int32<kMinimum>()};
  t[F::kMaximum] = {on_float32<kMaximum, 2>(), on_int32<kMaximum>()};
  t[F::kPow] = {on_float32<pow, 80>(), on_each_int32<power_int>()};
  t[F::kSquaredDifference] = arithmetic<kSquaredDifference>();
  t[F::kStep] = {on_float32<step, 3>(), on_int32<step_int>()};
  t[F::kPrelu] = {on_float32<simd::prelu, 2>()};
  t[F::kEluBackprop] = {on_float32<elu_backprop, 3>()};
  t[F::kAtan2] = {on_float32<atan2, 30>()};
  t[F::kComplex] = {ElementOp{complex_loop, DType::kComplex64, 2}};
  t[F::kEqual] = comparison<kEqual>();
  t[F::kNotEqual] = comparison<kNotEqual>();
  t[F::kLess] = comparison<kLess>();
  t[F::kLessEqual] = comparison<kLessEqual>();
  t[F::kAnd] = logic<kAnd>();
  t[F::kOr] = logic<kOr>();
  t[F::kXor] = logic<kXor>();
  return t;
}();

}  // namespace
}  // namespace math

const ElementOps& binary_ops(ElementFunction function) { return math::kTable[function]; }

void add_terms(DType dtype, const std::array<const void*, kTermsInPass>& terms, int bytes,
               void* sum) {
  const auto add_as = [terms, bytes, sum]<class T>(T) {
#pragma clang loop unroll(disable)
    for (int i = 0; i < bytes / 4; i += 4) {
      auto total = simd::load(static_cast<const T*>(sum) + i);
      for (const void* term : terms) total += simd::load(static_cast<const T*>(term) + i);
      simd::store(static_cast<T*>(sum) + i, total);
    }
  };
  dtype == DType::kInt32 ? add_as(uint32_t{}) : add_as(float{});
}

ElementOp norm_factor_op() { return {math::norm_factor_loop, DType::kFloat32, 8}; }

}  // namespace kestrel
