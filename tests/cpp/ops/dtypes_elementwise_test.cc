// Every real dtype in the elementwise ops and in casts, against plain references.
#include <cmath>
#include <functional>

#include "support/numbers.h"

namespace kestrel::test {
namespace {

using Wide = __int128;
constexpr int kCount = 777;

std::vector<kestrel_dtype> reals() {
  std::vector<kestrel_dtype> all(kIntegers.begin(), kIntegers.end());
  all.insert(all.end(), kFloats.begin(), kFloats.end());
  return all;
}

Numbers mapped(const Numbers& x, kestrel_dtype dtype, const std::function<Number(int)>& at) {
  std::vector<Number> values(x.count());
  for (int i = 0; i < x.count(); ++i) values[i] = at(i);
  return {dtype, x.shape, values};
}

// The low 64 bits, which are all that any dtype keeps.
Number wrapped(unsigned __int128 x) { return static_cast<uint64_t>(x); }
Number product(Wide a, Wide b) { return wrapped(static_cast<unsigned __int128>(a) * b); }

TEST(Dtypes, CastToEachOther) {
  Random random;
  std::vector<kestrel_dtype> dtypes = reals();
  dtypes.push_back(KESTREL_BOOL);
  for (const kestrel_dtype from : dtypes) {
    const Numbers x = wild_numbers(random, from, {kCount});
    const Owned given = x.upload();
    for (const kestrel_dtype to : dtypes) {
      EXPECT_TRUE(holds(Owned::from(kestrel_cast, given, to), {to, x.shape, x.values})) << from;
    }
    const Owned complex = Owned::from(kestrel_cast, given, KESTREL_COMPLEX64);
    const Numbers real{KESTREL_FLOAT32, x.shape, x.values};
    EXPECT_TRUE(holds(Owned::from(kestrel_cast, complex, from), {from, x.shape, real.values}));
  }
}

TEST(Dtypes, EveryFloat16WidensAndEveryTieRoundsToEven) {
  void* data = nullptr;
  const int count = 1 << 16;
  const Owned all = Owned::from(kestrel_create, KESTREL_FLOAT16, &count, 1, &data);
  for (int bits = 0; bits < count; ++bits) static_cast<uint16_t*>(data)[bits] = bits;
  const Numbers halves = Numbers::read(all);
  EXPECT_TRUE(holds(Owned::from(kestrel_cast, all, KESTREL_FLOAT32),
                    {KESTREL_FLOAT32, {count}, halves.values}));
  for (const kestrel_dtype dtype : {KESTREL_FLOAT32, KESTREL_FLOAT64}) {
    const Number hair = dtype == KESTREL_FLOAT32 ? 0x1p-23L : 0x1p-50L;
    std::vector<Number> near_ties;
    for (int bits = 0; bits < 0x7c00; bits += bits < 0x500 || bits > 0x7b00 ? 1 : 37) {
      const Number tie = (halves.values[bits] + std::min(halves.values[bits + 1], 65536.0L)) / 2;
      near_ties.insert(near_ties.end(), {tie, -tie, tie * (1 + hair), tie * (1 - hair)});
    }
    const Numbers x{dtype, {static_cast<int>(near_ties.size())}, near_ties};
    EXPECT_TRUE(holds(Owned::from(kestrel_cast, x.upload(), KESTREL_FLOAT16),
                      {KESTREL_FLOAT16, x.shape, x.values}));
  }
}

Number integer_unary(int op, Wide x) {
  const std::array<Number, 6> results{Number(-x),
                                      Number(std::max<Wide>(x, 0)),
                                      Number(std::clamp<Wide>(x, 0, 6)),
                                      Number(x < 0 ? -x : x),
                                      Number((x > 0) - (x < 0)),
                                      product(x, x)};
  return results[op];
}

Number integer_power(Wide a, Wide b) {
  if (b < 0) return a == 1 || a == -1 ? (b % 2 == 0 ? 1 : a) : 0;
  if (b == 0) return 1;
  const auto root = static_cast<Wide>(integer_power(a, b / 2));
  return product(static_cast<Wide>(product(root, root)), b % 2 == 0 ? 1 : a);
}

Number integer_binary(int op, Wide a, Wide b) {
  const Wide floored = b == 0 ? 0 : a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
  switch (op) {
      // clang-format off
    case KESTREL_BINARY_ADD: return a + b;
    case KESTREL_BINARY_SUB: return a - b;
    case KESTREL_BINARY_MUL: return product(a, b);
    case KESTREL_BINARY_DIV: return b == 0 ? 0 : a / b;
    case KESTREL_BINARY_FLOOR_DIV: return floored;
    case KESTREL_BINARY_MOD: return b == 0 ? 0 : a - floored * b;
    case KESTREL_BINARY_MINIMUM: return std::min(a, b);
    case KESTREL_BINARY_MAXIMUM: return std::max(a, b);
    case KESTREL_BINARY_POW: return integer_power(a, b);
    case KESTREL_BINARY_SQUARED_DIFFERENCE: return product(a - b, a - b);
    case KESTREL_BINARY_STEP: return a > 0 ? 1 : b;
    case KESTREL_BINARY_EQUAL: return a == b;
    case KESTREL_BINARY_NOT_EQUAL: return a != b;
    case KESTREL_BINARY_LESS: return a < b;
    case KESTREL_BINARY_LESS_EQUAL: return a <= b;
    case KESTREL_BINARY_AND: return a & b;
    case KESTREL_BINARY_OR: return a | b;
    default: return a ^ b;
      // clang-format on
  }
}

bool compares(int op) { return op >= KESTREL_BINARY_EQUAL && op <= KESTREL_BINARY_LESS_EQUAL; }

TEST(Dtypes, IntegersWrapInEveryElementwiseOp) {
  Random random;
  kestrel_tensor out = 0;
  for (const kestrel_dtype dtype : kIntegers) {
    const Numbers a = wild_numbers(random, dtype, {3, kCount / 3});
    const Numbers b = wild_numbers(random, dtype, {kCount / 3});
    const Owned left = a.upload();
    const Owned right = b.upload();
    for (int op = 0; op <= KESTREL_UNARY_SQUARE; ++op) {
      const auto at = [&](int i) { return integer_unary(op, static_cast<Wide>(a.values[i])); };
      EXPECT_TRUE(holds(Owned::from(kestrel_unary, op, left), mapped(a, dtype, at))) << op;
    }
    EXPECT_TRUE(refused(kestrel_unary(KESTREL_UNARY_EXP, left, &out), "int"));
    for (int op = 0; op <= KESTREL_BINARY_XOR; ++op) {
      if (op >= KESTREL_BINARY_PRELU && op <= KESTREL_BINARY_COMPLEX) {
        EXPECT_TRUE(refused(kestrel_binary(op, left, right, &out), "does not take"));
        continue;
      }
      const auto at = [&](int i) {
        return integer_binary(op, static_cast<Wide>(a.values[i]),
                              static_cast<Wide>(b.values[i % b.count()]));
      };
      EXPECT_TRUE(holds(Owned::from(kestrel_binary, op, left, right),
                        mapped(a, compares(op) ? KESTREL_BOOL : dtype, at)))
          << op;
    }
  }
}

// In the order of their codes.
const std::vector<double (*)(double)>& float_functions() {
  static const std::vector<double (*)(double)> functions{
      [](double x) { return -x; }, [](double x) { return x < 0 ? 0 : x; },
      [](double x) { return x < 0   ? 0
                            : x > 6 ? 6
                                    : x; }, ::fabs,
      [](double x) { return x < 0   ? -1.0
                            : x > 0 ? 1.0
                                    : 0.0; }, [](double x) { return x * x; },
      ::ceil, ::floor, ::nearbyint, [](double x) { return 1 / x; }, ::sqrt,
      [](double x) { return 1 / std::sqrt(x); }, ::exp, ::expm1, ::log, ::log1p,
      [](double x) { return 1 / (1 + std::exp(-x)); },
      [](double x) { return x > 40 ? x : std::log1p(std::exp(x)); },
      [](double x) { return x < 0 ? std::expm1(x) : x; },
      [](double x) {
        return 1.0507009873554805 * (x < 0 ? 1.6732632423543772 * std::expm1(x) : x);
      },
      ::erf, ::sin, ::cos, ::tan, ::asin, ::acos, ::atan, ::sinh, ::cosh, ::tanh, ::asinh,
      // The C library's gives a number for some x below -1.
      [](double x) { return x < 1 ? NAN : std::acosh(x); }, ::atanh,
      [](double x) { return std::isnan(x) ? 1.0 : 0.0; },
      [](double x) { return std::isinf(x) ? 1.0 : 0.0; },
      [](double x) { return std::isfinite(x) ? 1.0 : 0.0; }};
  return functions;
}

double float_binary(int op, double a, double b) {
  const double rest = std::fmod(a, b);
  const bool has_nan = std::isnan(a) || std::isnan(b);
  switch (op) {
      // clang-format off
    case KESTREL_BINARY_ADD: return a + b;
    case KESTREL_BINARY_SUB: return a - b;
    case KESTREL_BINARY_MUL: return a * b;
    case KESTREL_BINARY_DIV: return a / b;
    case KESTREL_BINARY_FLOOR_DIV: return std::floor(a / b);
    case KESTREL_BINARY_MOD: return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
    case KESTREL_BINARY_MINIMUM: return has_nan ? NAN : std::min(a, b);
    case KESTREL_BINARY_MAXIMUM: return has_nan ? NAN : std::max(a, b);
    case KESTREL_BINARY_POW: return std::pow(a, b);
    case KESTREL_BINARY_SQUARED_DIFFERENCE: return (a - b) * (a - b);
    case KESTREL_BINARY_STEP: return std::isnan(a) ? a : a > 0 ? 1 : b;
    case KESTREL_BINARY_PRELU: return a < 0 ? a * b : a;
    case KESTREL_BINARY_ELU_BACKPROP: return b >= 0 ? a : a * (b + 1);
    case KESTREL_BINARY_ATAN2: return std::atan2(a, b);
    case KESTREL_BINARY_EQUAL: return a == b;
    case KESTREL_BINARY_NOT_EQUAL: return a != b;
    case KESTREL_BINARY_LESS: return a < b;
    default: return a <= b;
      // clang-format on
  }
}

// A float16 may be one unit off, where float32's own error tips its rounding.
TEST(Dtypes, Float16AndFloat64WorkInEveryElementwiseOp) {
  Random random;
  for (const kestrel_dtype dtype : {KESTREL_FLOAT16, KESTREL_FLOAT64}) {
    const double tolerance = dtype == KESTREL_FLOAT16 ? 0x1p-10 : 0x1p-50;
    const Numbers a = wild_numbers(random, dtype, {kCount});
    const Numbers b = wild_numbers(random, dtype, {kCount});
    const Owned left = a.upload();
    const Owned right = b.upload();
    ASSERT_EQ(float_functions().size(), KESTREL_UNARY_IS_FINITE + 1);
    for (int op = 0; op <= KESTREL_UNARY_IS_FINITE; ++op) {
      const auto at = [&](int i) { return float_functions()[op](a.values[i]); };
      const Numbers expected = mapped(a, op >= KESTREL_UNARY_IS_NAN ? KESTREL_BOOL : dtype, at);
      EXPECT_TRUE(holds(Owned::from(kestrel_unary, op, left), expected,
                        op <= KESTREL_UNARY_SQRT ? 0 : tolerance))
          << op;
    }
    for (int op = 0; op <= KESTREL_BINARY_LESS_EQUAL; ++op) {
      if (op == KESTREL_BINARY_COMPLEX) continue;
      const auto at = [&](int i) { return float_binary(op, a.values[i], b.values[i]); };
      EXPECT_TRUE(holds(Owned::from(kestrel_binary, op, left, right),
                        mapped(a, compares(op) ? KESTREL_BOOL : dtype, at),
                        op <= KESTREL_BINARY_DIV ? 0 : tolerance))
          << op;
    }
  }
  const Numbers parts = wild_numbers(random, KESTREL_FLOAT16, {kCount});
  const Owned complex =
      Owned::from(kestrel_binary, KESTREL_BINARY_COMPLEX, parts.upload(), parts.upload());
  EXPECT_TRUE(holds(Owned::from(kestrel_unary, KESTREL_UNARY_IMAG, complex),
                    {KESTREL_FLOAT32, parts.shape, parts.values}));
}

TEST(Dtypes, AreSelectedAndAddedInLists) {
  Random random;
  for (const kestrel_dtype dtype : reals()) {
    const Numbers flags = wild_numbers(random, KESTREL_BOOL, {kCount});
    const Numbers a = wild_numbers(random, dtype, {kCount});
    const Numbers b = wild_numbers(random, dtype, {});
    const auto chosen = [&](int i) { return flags.values[i] != 0 ? a.values[i] : b.values[0]; };
    EXPECT_TRUE(holds(Owned::from(kestrel_select, flags.upload(), a.upload(), b.upload()),
                      mapped(a, dtype, chosen)));
    const Numbers term = summable_numbers(random, dtype, {kCount});
    const Owned given = term.upload();
    EXPECT_TRUE(holds(Owned::from(kestrel_add_n, Sizes(11, given).data(), 11),
                      mapped(term, dtype, [&](int i) { return 11 * term.values[i]; })));
  }
}

TEST(Dtypes, NarrowToInt32OrAreRefused) {
  for (const kestrel_dtype dtype : reals()) {
    for (const Number value : {100.5L, -7.0L, 0x1p31L - 1, -0x1p31L, 0x1p31L, -0x1p31L - 300,
                               0x1p32L + 1, 0x1p63L, Number{INFINITY}}) {
      const Numbers x{dtype, {2}, {1, value}};
      const Owned given = x.upload();
      kestrel_tensor out = 0;
      if (x.values[1] < -0x1p31L || x.values[1] >= 0x1p31L) {
        EXPECT_TRUE(refused(kestrel_narrow(given, &out), "beyond int32")) << dtype;
      } else {
        EXPECT_TRUE(holds(Owned::from(kestrel_narrow, given), {KESTREL_INT32, {2}, x.values}));
      }
    }
  }
}

}  // namespace
}  // namespace kestrel::test
