// The inner loops of elementwise ops, and the tables that hold them.
#pragma once

#include <array>

#include "kernels/elementwise/functions.h"
#include "kernels/simd.h"

namespace kestrel {

// Loops run over a multiple of this many elements. The lanes past a tensor's end hold junk, on
// which a loop must not trap.
inline constexpr int kLoopStep = 16;

// A row of the op tables, indexed by the operands' dtype.
using ElementOps = std::array<ElementOp, kDTypeCount>;

// The rows of the functions from `First` to `Last`.
template <ElementFunction First, ElementFunction Last>
struct FunctionTable {
  static constexpr int index(ElementFunction f) {
    return static_cast<int>(f) - static_cast<int>(First);
  }
  constexpr ElementOps& operator[](ElementFunction f) { return rows[index(f)]; }
  constexpr const ElementOps& operator[](ElementFunction f) const { return rows[index(f)]; }

  std::array<ElementOps, index(Last) + 1> rows{};
};

// The parts of op_of.
const ElementOps& unary_ops(ElementFunction function);
const ElementOps& binary_ops(ElementFunction function);
const ElementOp& cast_op(DType from, DType to);
ElementOp select_op(DType dtype);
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
    // All loads come before the stores, which might overwrite them, so that V8 can join pairs.
    std::array<simd::Vector<T>, Vectors> results;
    simd::unroll<Vectors>([&](int i) {
      results[i] =
          simd::as<simd::Vector<T>>(apply_at<Function>(left + i * kLanes, right + i * kLanes));
    });
    simd::unroll<Vectors>([&](int i) { simd::store(to + i * kLanes, results[i]); });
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

// Only the cheapest functions gain from unrolling. The costliest are calls, which do not join.
template <auto Function, int Cycles = 1>
constexpr ElementOp on_float32(DType result = DType::kFloat32) {
  return {map_loop<float, Function, (Cycles <= 2 ? 4 : Cycles <= 24 ? 2 : 1)>, result, Cycles};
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
