// One row for each elementwise function. A row has loops only for the dtypes that do arithmetic:
// the others are widened to those when an op is recorded.
#include "kernels/elementwise/functions.h"
#include "kernels/elementwise/loop.h"

namespace kestrel {
namespace {

using enum DType;

// A loop and the dtype that it takes.
struct Cell {
  DType dtype;
  ElementOp op;
};

struct Row {
  ElementFunction function;
  const char* name;
  std::array<Cell, 6> cells;
};

// ---- The kinds of cell. T is unsigned where the arithmetic wraps. ----

template <auto Function, int Cycles = 1>
constexpr Cell f32{kFloat32, on_float32<Function, Cycles>()};
template <auto Function, class T = int32_t>
constexpr Cell i32{kInt32, {map_loop<T, Function, 2>, kInt32}};
template <auto Function>
constexpr Cell boolean{kBool, {map_loop<uint8_t, Function, 1>, kBool}};
// The function sees two elements, as four floats.
template <auto Function>
constexpr Cell c64{kComplex64, {map_loop<float, Function, 1, 2>, kComplex64, 4}};
template <auto Function, int Cycles = 2>
constexpr Cell parts{kComplex64, {parts_loop<Function>, kFloat32, Cycles}};
template <auto Function>
constexpr Cell f32_test{kFloat32, testing<float, Function>()};
template <auto Function>
constexpr Cell i32_test{kInt32, testing<int32_t, Function>()};

template <DType kDType, class T, auto Function, int Cycles>
constexpr Cell plain{kDType, {plain_loop<T, Function>, kDType, Cycles}};
template <auto Function, class T = int64_t, int Cycles = 6>
constexpr Cell i64 = plain<kInt64, T, Function, Cycles>;
template <auto Function, int Cycles = 6>
constexpr Cell u64 = plain<kUint64, uint64_t, Function, Cycles>;
template <auto Function, int Cycles = 6>
constexpr Cell f64 = plain<kFloat64, double, Function, Cycles>;
template <DType kDType, class T, auto Function>
constexpr Cell plain_test{kDType, {plain_loop<T, Function>, kBool, 6}};

// A function of the C library.
template <double (*Function)(double)>
constexpr Cell libm = f64<Function, 200>;

// ---- The kinds of row ----

template <class... Cells>
constexpr Row unary(kestrel_unary_op code, const char* name, Cells... cells) {
  return {unary_function(code), name, {cells...}};
}

template <class... Cells>
constexpr Row binary(kestrel_binary_op code, const char* name, Cells... cells) {
  return {binary_function(code), name, {cells...}};
}

template <auto F>
constexpr Row wrapping(ElementFunction function, const char* name, Cell complex = {}) {
  return {function, name, {f32<F>, i32<F, uint32_t>, i64<F, uint64_t>, u64<F>, f64<F>, complex}};
}

template <auto F>
constexpr Row comparison(kestrel_binary_op code, const char* name) {
  return binary(code, name, f32_test<F>, i32_test<F>, plain_test<kInt64, int64_t, F>,
                plain_test<kUint64, uint64_t, F>, plain_test<kFloat64, double, F>);
}

template <auto F>
constexpr Row bitwise(kestrel_binary_op code, const char* name) {
  return binary(code, name, i32<F>, boolean<F>, i64<F, uint64_t>, u64<F>);
}

// ---- Functions that serve several dtypes ----

constexpr auto kNeg = [](auto x) { return -x; };
constexpr auto kAdd = [](auto a, auto b) { return a + b; };
constexpr auto kSub = [](auto a, auto b) { return a - b; };
constexpr auto kMul = [](auto a, auto b) { return a * b; };
constexpr auto kRelu = [](auto x) { return simd::max(x, decltype(x){}); };
constexpr auto kRelu6 = [](auto x) { return simd::min(kRelu(x), decltype(x){} + 6); };
constexpr auto kMinimum = [](auto a, auto b) { return math::minimum(a, b); };
constexpr auto kMaximum = [](auto a, auto b) { return math::maximum(a, b); };

constexpr auto kPlainRelu = []<class T>(T x) { return std::max(x, T{0}); };
constexpr auto kPlainRelu6 = []<class T>(T x) { return std::min(kPlainRelu(x), T{6}); };
constexpr auto kPlainSign = []<class T>(T x) -> T { return (x > 0) - (x < 0); };
constexpr auto kPlainMinimum = [](auto a, auto b) { return b < a || std::isnan(b) ? b : a; };
constexpr auto kPlainMaximum = [](auto a, auto b) { return b > a || std::isnan(b) ? b : a; };
constexpr auto kPlainStep = []<class T>(T a, T b) { return std::isnan(a) ? a : a > 0 ? T{1} : b; };

using simd::F32;
using simd::I32;

// clang-format off
constexpr std::array kRows{
    wrapping<kNeg>(unary_function(KESTREL_UNARY_NEG), "neg", c64<kNeg>),
    unary(KESTREL_UNARY_RELU, "relu", f32<kRelu>, i32<kRelu>, i64<kPlainRelu>, u64<kPlainRelu>, f64<kPlainRelu>),
    unary(KESTREL_UNARY_RELU6, "relu6", f32<kRelu6>, i32<kRelu6>, i64<kPlainRelu6>, u64<kPlainRelu6>, f64<kPlainRelu6>),
    unary(KESTREL_UNARY_ABS, "abs", f32<math::abs>, i32<[](I32 x) { return wasm_i32x4_abs(x); }>, parts<math::magnitude, 30>,
          i64<[](uint64_t x) { return x >> 63 != 0 ? -x : x; }, uint64_t>, u64<kPlainRelu>, f64<[](double x) { return std::abs(x); }>),
    unary(KESTREL_UNARY_SIGN, "sign", f32<math::sign, 3>, i32<[](I32 x) { return (x < 0) - (x > 0); }>, i64<kPlainSign>, u64<kPlainSign>, f64<kPlainSign>),
    wrapping<[](auto x) { return x * x; }>(ElementFunction::kSquare, "square"),
    unary(KESTREL_UNARY_CEIL, "ceil", f32<math::ceil>, libm<::ceil>),
    unary(KESTREL_UNARY_FLOOR, "floor", f32<math::floor>, libm<::floor>),
    unary(KESTREL_UNARY_ROUND, "round", f32<math::round>, libm<::rint>),
    unary(KESTREL_UNARY_RECIPROCAL, "reciprocal", f32<math::reciprocal, 4>, f64<[](double x) { return 1 / x; }>),
    unary(KESTREL_UNARY_SQRT, "sqrt", f32<math::sqrt, 4>, libm<::sqrt>),
    unary(KESTREL_UNARY_RSQRT, "rsqrt", f32<math::rsqrt, 8>, f64<[](double x) { return 1 / ::sqrt(x); }>),
    unary(KESTREL_UNARY_EXP, "exp", f32<math::exp, 12>, libm<::exp>),
    unary(KESTREL_UNARY_EXPM1, "expm1", f32<math::expm1, 24>, libm<::expm1>),
    unary(KESTREL_UNARY_LOG, "log", f32<math::log, 20>, libm<math::plain_log>),
    unary(KESTREL_UNARY_LOG1P, "log1p", f32<math::log1p, 30>, libm<::log1p>),
    unary(KESTREL_UNARY_SIGMOID, "sigmoid", f32<math::sigmoid, 12>, f64<[](double x) { return 1 / (1 + ::exp(-x)); }, 200>),
    unary(KESTREL_UNARY_SOFTPLUS, "softplus", f32<math::softplus, 40>, f64<[](double x) { return kPlainRelu(x) + ::log1p(::exp(-std::abs(x))); }, 250>),
    unary(KESTREL_UNARY_ELU, "elu", f32<math::elu, 10>, f64<[](double x) { return x < 0 ? ::expm1(x) : x; }, 200>),
    unary(KESTREL_UNARY_SELU, "selu", f32<math::selu, 10>, f64<[](double x) { return x < 0 ? 1.7580993408473768 * ::expm1(x) : 1.0507009873554805 * x; }, 200>),
    unary(KESTREL_UNARY_ERF, "erf", f32<math::erf, 24>, libm<::erf>),
    unary(KESTREL_UNARY_SIN, "sin", f32<math::sin, 30>, libm<::sin>),
    unary(KESTREL_UNARY_COS, "cos", f32<math::cos, 30>, libm<::cos>),
    unary(KESTREL_UNARY_TAN, "tan", f32<math::tan, 60>, f64<[](double x) { return ::sin(x) / ::cos(x); }, 250>),
    unary(KESTREL_UNARY_ASIN, "asin", f32<math::asin, 35>, f64<[](double x) { return ::atan2(x, ::sqrt((1 - x) * (1 + x))); }, 200>),
    unary(KESTREL_UNARY_ACOS, "acos", f32<math::acos, 35>, f64<[](double x) { return ::atan2(::sqrt((1 - x) * (1 + x)), x); }, 200>),
    unary(KESTREL_UNARY_ATAN, "atan", f32<math::atan, 30>, libm<::atan>),
    unary(KESTREL_UNARY_SINH, "sinh", f32<math::sinh, 24>, libm<::sinh>),
    unary(KESTREL_UNARY_COSH, "cosh", f32<math::cosh, 16>, libm<::cosh>),
    unary(KESTREL_UNARY_TANH, "tanh", f32<math::tanh, 12>, libm<::tanh>),
    unary(KESTREL_UNARY_ASINH, "asinh", f32<math::asinh, 40>, libm<math::plain_asinh>),
    unary(KESTREL_UNARY_ACOSH, "acosh", f32<math::acosh, 40>, libm<math::plain_acosh>),
    unary(KESTREL_UNARY_ATANH, "atanh", f32<math::atanh, 35>, libm<::atanh>),
    unary(KESTREL_UNARY_IS_NAN, "is_nan", f32_test<math::is_nan>, plain_test<kFloat64, double, [](double x) { return std::isnan(x); }>),
    unary(KESTREL_UNARY_IS_INF, "is_inf", f32_test<math::is_inf>, plain_test<kFloat64, double, [](double x) { return std::isinf(x); }>),
    unary(KESTREL_UNARY_IS_FINITE, "is_finite", f32_test<math::is_finite>, plain_test<kFloat64, double, [](double x) { return std::isfinite(x); }>),
    unary(KESTREL_UNARY_NOT, "not", boolean<[](simd::U8 x) { return x ^ 1; }>),
    unary(KESTREL_UNARY_REAL, "real", parts<math::real_part>),
    unary(KESTREL_UNARY_IMAG, "imag", parts<math::imaginary_part>),

    wrapping<kAdd>(ElementFunction::kAdd, "add", c64<kAdd>),
    wrapping<kSub>(ElementFunction::kSub, "sub", c64<kSub>),
    wrapping<kMul>(ElementFunction::kMul, "mul", c64<math::multiply_complex>),
    binary(KESTREL_BINARY_DIV, "div", f32<math::divide, 4>, plain<kInt32, int, math::quotient<int>, 40>,
           i64<math::quotient<int64_t>, int64_t, 60>, u64<math::quotient<uint64_t>, 60>, f64<[](double a, double b) { return a / b; }>),
    binary(KESTREL_BINARY_FLOOR_DIV, "floor_div", f32<math::floor_divide, 5>, plain<kInt32, int, math::floor_quotient<int>, 40>,
           i64<math::floor_quotient<int64_t>, int64_t, 60>, u64<math::quotient<uint64_t>, 60>, f64<[](double a, double b) { return ::floor(a / b); }>),
    binary(KESTREL_BINARY_MOD, "mod", plain<kFloat32, float, math::modulo<float>, 60>, plain<kInt32, int, math::modulo<int>, 40>,
           i64<math::modulo<int64_t>, int64_t, 60>, u64<math::modulo<uint64_t>, 60>, f64<math::modulo<double>, 200>),
    binary(KESTREL_BINARY_MINIMUM, "minimum", f32<kMinimum, 2>, i32<kMinimum>, i64<kPlainMinimum>, u64<kPlainMinimum>, f64<kPlainMinimum>),
    binary(KESTREL_BINARY_MAXIMUM, "maximum", f32<kMaximum, 2>, i32<kMaximum>, i64<kPlainMaximum>, u64<kPlainMaximum>, f64<kPlainMaximum>),
    binary(KESTREL_BINARY_POW, "pow", f32<math::pow, 80>, plain<kInt32, int, math::power<int>, 40>,
           i64<math::power<int64_t>, int64_t, 60>, u64<math::power<uint64_t>, 60>, f64<[](double a, double b) { return ::pow(a, b); }, 250>),
    wrapping<[](auto a, auto b) { return (a - b) * (a - b); }>(ElementFunction::kSquaredDifference, "squared_difference"),
    binary(KESTREL_BINARY_STEP, "step", f32<math::step, 3>, i32<math::step_int>, i64<kPlainStep>, u64<kPlainStep>, f64<kPlainStep>),
    binary(KESTREL_BINARY_PRELU, "prelu", f32<simd::prelu, 2>, f64<[](double a, double b) { return a < 0 ? a * b : a; }>),
    binary(KESTREL_BINARY_ELU_BACKPROP, "elu_backprop", f32<math::elu_backprop, 3>, f64<[](double dy, double y) { return y >= 0 ? dy : dy * (y + 1); }>),
    binary(KESTREL_BINARY_ATAN2, "atan2", f32<math::atan2, 30>, f64<[](double y, double x) { return ::atan2(y, x); }, 200>),
    binary(KESTREL_BINARY_COMPLEX, "complex", Cell{kFloat32, {math::complex_loop, kComplex64, 2}}),
    comparison<[](auto a, auto b) { return a == b; }>(KESTREL_BINARY_EQUAL, "equal"),
    comparison<[](auto a, auto b) { return a != b; }>(KESTREL_BINARY_NOT_EQUAL, "not_equal"),
    comparison<[](auto a, auto b) { return a < b; }>(KESTREL_BINARY_LESS, "less"),
    comparison<[](auto a, auto b) { return a <= b; }>(KESTREL_BINARY_LESS_EQUAL, "less_equal"),
    bitwise<[](auto a, auto b) { return a & b; }>(KESTREL_BINARY_AND, "and"),
    bitwise<[](auto a, auto b) { return a | b; }>(KESTREL_BINARY_OR, "or"),
    bitwise<[](auto a, auto b) { return a ^ b; }>(KESTREL_BINARY_XOR, "xor"),

    Row{ElementFunction::kPreluByMinimum, "prelu", {f32<[](F32 x, F32 a) { return kRelu(x) + simd::min(x, F32{}) * a; }, 3>}},
    Row{ElementFunction::kPreluFromZero, "prelu", {f32<[](F32 x, F32 a) { return simd::max(F32{}, x) + simd::min(x, F32{}) * a; }, 3>}},
    Row{ElementFunction::kPreluByMagnitude, "prelu", {f32<[](F32 x, F32 a) { return kRelu(x) + (x - math::abs(x)) * a; }, 3>}},
    Row{ElementFunction::kNormFactor, "norm_factor", {Cell{kFloat32, {math::norm_factor_loop, kFloat32, 8}}}},
    // These two take every dtype, and convert.cc has their loops.
    Row{ElementFunction::kSelect, "select", {}},
    Row{ElementFunction::kCast, "cast", {}},
};
// clang-format on

// One more than the number of each function's row, or 0.
constexpr auto kPlaces = [] {
  std::array<uint8_t, 256> places{};
  for (size_t i = 0; i < kRows.size(); ++i) places[static_cast<int>(kRows[i].function)] = i + 1;
  return places;
}();

const Row* row_of(ElementFunction function) {
  const int place = kPlaces[static_cast<int>(function)];
  return place > 0 ? &kRows[place - 1] : nullptr;
}

}  // namespace

ElementOp op_of(const ElementCode& code) {
  if (code.function == ElementFunction::kCast) return cast_op(code.dtype, code.target);
  if (code.function == ElementFunction::kSelect) return select_op(code.dtype);
  for (const Cell& cell : row_of(code.function)->cells) {
    if (cell.dtype == code.dtype) return cell.op;
  }
  return {};
}

const char* name_of(ElementFunction function) {
  const Row* row = row_of(function);
  return row != nullptr ? row->name : nullptr;
}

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
  dtype == kInt32 ? add_as(uint32_t{}) : add_as(float{});
}

}  // namespace kestrel
