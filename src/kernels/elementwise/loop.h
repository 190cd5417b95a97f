// The inner loops of elementwise ops.
#pragma once

#include <array>

#include "kernels/elementwise/table.h"
#include "kernels/simd.h"

namespace kestrel {

// In convert.cc.
ElementOp cast_op(DType from, DType to);
ElementOp select_op(DType dtype);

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
  for (int i = 0; i < count; i += kLoopUnit) {
    const auto mask = [&](int j) -> v128_t {
      return apply_at<Function>(static_cast<const T*>(a) + i + j, static_cast<const T*>(b) + i + j);
    };
    const v128_t bytes = wasm_i8x16_narrow_i16x8(wasm_i16x8_narrow_i32x4(mask(0), mask(4)),
                                                 wasm_i16x8_narrow_i32x4(mask(8), mask(12)));
    simd::store(static_cast<uint8_t*>(out) + i, -simd::as<simd::U8>(bytes));
  }
}

// The plain loop, for a function of one or two numbers that has no vector instructions, or for a
// dtype that is too rare to deserve them.
template <class T, auto Function>
void plain_loop(const void* a, const void* b, const void* /*c*/, void* out, int count) {
  const auto at = [&](int i) {
    if constexpr (std::is_invocable_v<decltype(Function), T>) {
      return Function(static_cast<const T*>(a)[i]);
    } else {
      return Function(static_cast<const T*>(a)[i], static_cast<const T*>(b)[i]);
    }
  };
#pragma clang loop vectorize(disable) unroll(disable)
  for (int i = 0; i < count; ++i) static_cast<decltype(at(0))*>(out)[i] = at(i);
}

// The loop of a function of the real and imaginary parts of complex numbers.
template <auto Function>
void parts_loop(const void* a, const void* /*b*/, const void* /*c*/, void* out, int count) {
  for (int i = 0; i < count; i += 4) {
    const simd::F32 low = simd::load(static_cast<const float*>(a) + 2 * i);
    const simd::F32 high = simd::load(static_cast<const float*>(a) + 2 * i + 4);
    simd::store(static_cast<float*>(out) + i,
                Function(__builtin_shufflevector(low, high, 0, 2, 4, 6),
                         __builtin_shufflevector(low, high, 1, 3, 5, 7)));
  }
}

// Only the cheapest functions gain from unrolling. The costliest are calls, which do not join.
template <auto Function, int Cycles = 1>
constexpr ElementOp on_float32(DType result = DType::kFloat32) {
  return {map_loop<float, Function, (Cycles <= 2 ? 4 : Cycles <= 24 ? 2 : 1)>, result, Cycles};
}

template <class T, auto Function>
constexpr ElementOp testing() {
  return {test_loop<T, Function>, DType::kBool, 2};
}

}  // namespace kestrel
