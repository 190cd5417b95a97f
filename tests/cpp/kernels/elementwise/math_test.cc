// The vector functions, against the C library's in doubles.
#include <bit>
#include <cfloat>
#include <cmath>

#include "support/arrays.h"

namespace kestrel::test {
namespace {

// Floats of every sign and exponent, a dense run of small ones, and the special values.
Array samples(uint32_t stride) {
  Array x({4096}, 0);
  for (uint32_t i = 0; i < 4096; ++i) {
    x[i] = i % 2 == 0 ? std::bit_cast<float>(i * stride) : (i * stride >> 8) * 0x1p-20F - 8;
  }
  std::ranges::copy(std::initializer_list<double>{0, -0.0, 1, -1, INFINITY, -INFINITY, NAN, 88.5,
                                                  89, -100, FLT_MAX, FLT_TRUE_MIN},
                    x.values.begin());
  return x;
}

// Within a millionth of its size. Results near the subnormal numbers may be 0.
bool close(double actual, double exact) {
  if (std::isnan(exact)) return std::isnan(actual);
  if (std::abs(exact) > FLT_MAX) return std::abs(actual) >= FLT_MAX && (actual > 0) == (exact > 0);
  return std::abs(actual - exact) <= 1e-6 * std::abs(exact) + FLT_MIN;
}

TEST(Math, UnaryFunctionsAreAccurateEverywhere) {
  using Function = double (*)(double);
  const std::initializer_list<std::pair<kestrel_unary_op, Function>> functions{
      {KESTREL_UNARY_EXP, std::exp},
      {KESTREL_UNARY_EXPM1, std::expm1},
      {KESTREL_UNARY_LOG, std::log},
      {KESTREL_UNARY_LOG1P, std::log1p},
      {KESTREL_UNARY_ERF, std::erf},
      {KESTREL_UNARY_SIN, std::sin},
      {KESTREL_UNARY_COS, std::cos},
      {KESTREL_UNARY_TAN, std::tan},
      {KESTREL_UNARY_ASIN, std::asin},
      {KESTREL_UNARY_ACOS, std::acos},
      {KESTREL_UNARY_ATAN, std::atan},
      {KESTREL_UNARY_SINH, std::sinh},
      {KESTREL_UNARY_COSH, std::cosh},
      {KESTREL_UNARY_TANH, std::tanh},
      {KESTREL_UNARY_ASINH, std::asinh},
      // musl gives a number for some negative arguments.
      {KESTREL_UNARY_ACOSH, [](double x) { return x < 1 ? NAN : std::acosh(x); }},
      {KESTREL_UNARY_ATANH, std::atanh},
      {KESTREL_UNARY_SIGMOID, [](double x) { return 1 / (1 + std::exp(-x)); }},
      {KESTREL_UNARY_SOFTPLUS, [](double x) { return x > 50 ? x : std::log1p(std::exp(x)); }},
      {KESTREL_UNARY_ELU, [](double x) { return x < 0 ? std::expm1(x) : x; }}};
  const Array x = samples(0x9e3779b9);
  for (const auto& [op, exact] : functions) {
    const Array y = Owned::from(kestrel_unary, op, Owned(x)).read();
    for (int i = 0; i < x.count(); ++i) {
      ASSERT_PRED2(close, y[i], exact(x[i])) << "op " << op << " of " << x[i];
    }
  }
}

// So GELU is exactly 0 or x far from zero.
TEST(Math, ErfStaysWithinOneAndReachesIt) {
  Array x({12'000}, 0);
  for (int i = 0; i < x.count(); ++i) x[i] = static_cast<float>(i / 1000.0 - 6);
  const Array y = Owned::from(kestrel_unary, KESTREL_UNARY_ERF, Owned(x)).read();
  for (int i = 0; i < x.count(); ++i) {
    ASSERT_PRED2(close, y[i], std::erf(x[i])) << x[i];
    ASSERT_TRUE(std::abs(x[i]) < 4 ? std::abs(y[i]) <= 1 : std::abs(y[i]) == 1) << x[i];
  }
}

TEST(Math, ExpReachesTheSubnormalNumbers) {
  Array x({2000}, 0);
  for (int i = 0; i < x.count(); ++i) x[i] = static_cast<float>(-86 - i / 100.0);
  const Array y = Owned::from(kestrel_unary, KESTREL_UNARY_EXP, Owned(x)).read();
  for (int i = 0; i < x.count(); ++i) {
    ASSERT_NEAR(y[i], std::exp(x[i]), 1e-6 * std::exp(x[i]) + FLT_TRUE_MIN / 2.0) << x[i];
  }
}

TEST(Math, BinaryFunctionsAreAccurateEverywhere) {
  using Function = double (*)(double, double);
  const std::initializer_list<std::pair<kestrel_binary_op, Function>> functions{
      {KESTREL_BINARY_POW, std::pow},
      {KESTREL_BINARY_ATAN2, std::atan2},
      {KESTREL_BINARY_MOD, [](double a, double b) {
         const double rest = std::fmod(a, b);
         return rest * b < 0 ? rest + b : rest;
       }}};
  Array a = samples(0x9e3779b9);
  Array b = samples(0x85ebca6b);
  a.values.resize(a.shape[0] = 600);
  b.values.resize(100);
  b.shape = {100, 1};
  for (int i = 90; i < 100; ++i) b[i] = i - 95;
  for (const auto& [op, exact] : functions) {
    const Array y = Owned::from(kestrel_binary, op, Owned(a), Owned(b)).read();
    for (int i = 0; i < y.count(); ++i) {
      ASSERT_PRED2(close, y[i], exact(a[i % 600], b[i / 600]))
          << "op " << op << " of " << a[i % 600] << " and " << b[i / 600];
    }
  }
}

}  // namespace
}  // namespace kestrel::test
