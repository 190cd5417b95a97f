// The inner loops of elementwise ops, and the tables that hold them.
#pragma once

#include <array>

#include "kernels/simd.h"
#include "runtime/dtype.h"

namespace kestrel {

// Loops run over a multiple of this many elements. The lanes past a tensor's end hold junk, on
// which a loop must not trap.
inline constexpr int kLoopStep = 16;

// Computes `count` elements from up to three dense operands. `out` may be one of the operands that
// have its element size.
using ElementLoop = void (*)(const void* a, const void* b, const void* c, void* out, int count);

// What an op means to the epilogue of a convolution or matrix product.
enum class Role : uint8_t { kNone, kAdd, kSub, kMul, kMinimum, kMaximum, kRelu, kRelu6, kPrelu };

// An op on operands of one dtype.
struct ElementOp {
  ElementLoop loop = nullptr;  // null where the op does not take that dtype
  DType result = DType::kFloat32;
  int cycles = 1;  // for four elements, roughly
  Role role = Role::kNone;
};

// A row of the op tables, indexed by the operands' dtype.
using ElementOps = std::array<ElementOp, kDTypeCount>;

// Null for an unknown code.
const ElementOps* unary_ops(kestrel_unary_op code);
const ElementOps* binary_ops(kestrel_binary_op code);

// Between two different dtypes, neither of them complex64.
const ElementOp& cast_op(DType from, DType to);
// Of a bool condition and two operands of `dtype`.
ElementOp select_op(DType dtype);
// scale / sqrt(variance + epsilon), of the float32 operands scale, variance and epsilon.
ElementOp norm_factor_op();

// Applies a function of one or two vectors to the vectors at `a` and `b`.
template <auto Function, class T>
KESTREL_INLINE auto apply_at(const T* a, const T* b) {
  if constexpr (std::is_invocable_v<decltype(Function), simd::Vector<T>>) {
    [[clang::always_inline]] return Function(simd::load(a));
  } else {
    [[clang::always_inline]] return Function(simd::load(a), simd::load(b));
  }
}

// The loop of a function whose result is as wide as its operands. Each turn does `Vectors` of them.
// A complex64 element is two `Parts`.
template <class T, auto Function, int Vectors, int Parts = 1>
void map_loop(const void* a, const void* b, const void* /*c*/, void* out, int count) {
  constexpr int kLanes = 16 / sizeof(T);
  const T* left = static_cast<const T*>(a);
  const T* right = static_cast<const T*>(b);
  T* to = static_cast<T*>(out);
#pragma clang loop unroll(disable)
  for (T* const end = to + count * Parts; to != end;) {
    simd::unroll<Vectors>([&](int i) {
      const auto result = apply_at<Function>(left + i * kLanes, right + i * kLanes);
      simd::store(to + i * kLanes, simd::as<simd::Vector<T>>(result));
    });
    simd::pin(left += Vectors * kLanes);
    simd::pin(to += Vectors * kLanes);
    if constexpr (!std::is_invocable_v<decltype(Function), simd::Vector<T>>) {
      simd::pin(right += Vectors * kLanes);
    }
  }
}

// The loop of a comparison of 32-bit operands.
template <class T, auto Function>
void test_loop(const void* a, const void* b, const void* /*c*/, void* out, int count) {
  for (int i = 0; i < count; i += kLoopStep) {
    const auto mask = [&](int j) -> v128_t {
      return apply_at<Function>(static_cast<const T*>(a) + i + j, static_cast<const T*>(b) + i + j);
    };
    const v128_t bytes = wasm_i8x16_narrow_i16x8(wasm_i16x8_narrow_i32x4(mask(0), mask(4)),
                                                 wasm_i16x8_narrow_i32x4(mask(8), mask(12)));
    simd::store(static_cast<uint8_t*>(out) + i, -simd::as<simd::U8>(bytes));
  }
}

// Only the cheapest functions gain from unrolling.
template <auto Function, int Cycles = 1>
constexpr ElementOp on_float32(Role role = Role::kNone, DType result = DType::kFloat32) {
  return {map_loop<float, Function, (Cycles <= 2 ? 4 : 1)>, result, Cycles, role};
}

// T is uint32_t for arithmetic that wraps.
template <auto Function, class T = int32_t, int Cycles = 1>
constexpr ElementOp on_int32() {
  return {map_loop<T, Function, (Cycles <= 2 ? 2 : 1)>, DType::kInt32, Cycles};
}

template <auto Function>
constexpr ElementOp on_bool() {
  return {map_loop<uint8_t, Function, 1>, DType::kBool};
}

// The function sees two elements, as four floats.
template <auto Function>
constexpr ElementOp on_complex64() {
  return {map_loop<float, Function, 1, 2>, DType::kComplex64, 4};
}

template <class T, auto Function>
constexpr ElementOp testing() {
  return {test_loop<T, Function>, DType::kBool, 2};
}

}  // namespace kestrel
