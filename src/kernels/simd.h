// Vector types and the few intrinsics that operators cannot express, for both binaries.
#pragma once

#include <wasm_simd128.h>

#include <array>
#include <bit>
#include <cstdint>
#include <type_traits>
#include <utility>

#define KESTREL_INLINE [[gnu::always_inline]] inline

namespace kestrel::simd {

#ifdef __wasm_relaxed_simd__
inline constexpr bool kFusedMultiplyAdd = true;
#else
inline constexpr bool kFusedMultiplyAdd = false;
#endif

// Arithmetic, comparisons and ?: work on these lane by lane. Use U32 for sums that may wrap.
using F32 = float __attribute__((vector_size(16)));
using I32 = int32_t __attribute__((vector_size(16)));
using U32 = uint32_t __attribute__((vector_size(16)));
using U8 = uint8_t __attribute__((vector_size(16)));
// An F32 in double precision. It takes two registers.
using F64x4 = double __attribute__((vector_size(32), aligned(16)));

template <class T>
struct VectorOf {
  typedef T Type __attribute__((vector_size(16)));  // NOLINT(modernize-use-using)
};
template <class T>
using Vector = typename VectorOf<T>::Type;

template <class To, class From>
KESTREL_INLINE To as(From bits) {
  return std::bit_cast<To>(bits);
}

template <class T>
KESTREL_INLINE Vector<T> load(const T* from) {
  return as<Vector<T>>(wasm_v128_load(from));
}

template <class T>
KESTREL_INLINE void store(T* to, Vector<T> value) {
  wasm_v128_store(to, as<v128_t>(value));
}

template <class T>
KESTREL_INLINE Vector<T> splat(T value) {
  return value - Vector<T>{};
}

// Stores the first `count` of four lanes, for 1 <= count <= 4.
template <class T>
KESTREL_INLINE void store_lanes(T* to, Vector<T> value, int count) {
  if (count == 4) return store(to, value);
  to[0] = value[0];
  if (count > 1) to[1] = value[1];
  if (count > 2) to[2] = value[2];
}

// a * b + c, rounded once where the CPU can.
KESTREL_INLINE F32 madd(F32 a, F32 b, F32 c) {
#ifdef __wasm_relaxed_simd__
  return __builtin_wasm_relaxed_madd_f32x4(a, b, c);
#else
  return a * b + c;
#endif
}

// If either side is NaN these return `a`, on every CPU: clamps put the data first, and maxima that
// skip NaN put the running result first.
KESTREL_INLINE F32 max(F32 a, F32 b) { return __builtin_wasm_pmax_f32x4(a, b); }
KESTREL_INLINE F32 min(F32 a, F32 b) { return __builtin_wasm_pmin_f32x4(a, b); }
KESTREL_INLINE I32 max(I32 a, I32 b) { return __builtin_elementwise_max(a, b); }
KESTREL_INLINE I32 min(I32 a, I32 b) { return __builtin_elementwise_min(a, b); }

// `mask` is the result of a comparison.
KESTREL_INLINE F32 select(I32 mask, F32 yes, F32 no) {
#ifdef __wasm_relaxed_simd__
  return as<F32>(wasm_i32x4_relaxed_laneselect(as<v128_t>(yes), as<v128_t>(no), mask));
#else
  return mask ? yes : no;
#endif
}

KESTREL_INLINE F32 prelu(F32 x, F32 slope) { return select(x < 0.0F, x * slope, x); }

KESTREL_INLINE bool any(I32 mask) { return wasm_v128_any_true(mask); }

template <class V>
KESTREL_INLINE void transpose(std::array<V, 4>& rows) {
  const V a = __builtin_shufflevector(rows[0], rows[1], 0, 4, 1, 5);
  const V b = __builtin_shufflevector(rows[0], rows[1], 2, 6, 3, 7);
  const V c = __builtin_shufflevector(rows[2], rows[3], 0, 4, 1, 5);
  const V d = __builtin_shufflevector(rows[2], rows[3], 2, 6, 3, 7);
  rows = {__builtin_shufflevector(a, c, 0, 1, 4, 5), __builtin_shufflevector(a, c, 2, 3, 6, 7),
          __builtin_shufflevector(b, d, 0, 1, 4, 5), __builtin_shufflevector(b, d, 2, 3, 6, 7)};
}

KESTREL_INLINE F32 sum_lanes(F32 x) {
  x += __builtin_shufflevector(x, x, 2, 3, 0, 1);
  return x + __builtin_shufflevector(x, x, 1, 0, 3, 2);
}

// Makes `value` be computed here, and hides it from the optimiser. It emits no instruction.
//
// The compiler sees unlimited locals, so it moves arithmetic to its last use and loads to the
// front. The engine then compiles that order onto 16 registers and spills. Pinning accumulators
// keeps the order as written; pinning a pointer keeps constant offsets inside its loads.
template <class T>
KESTREL_INLINE void pin(T& value) {
  asm volatile("" : "+r"(value));
}

// Calls body(0), ..., body(N - 1) with compile-time indices, so that arrays stay in registers.
template <int N, class Body>
KESTREL_INLINE void unroll(const Body& body) {
  [&]<int... I>(std::integer_sequence<int, I...>) __attribute__((always_inline)) {
    [[clang::always_inline]] (body(std::integral_constant<int, I>{}), ...);
  }(std::make_integer_sequence<int, N>{});
}

// A pointer moved by a distance in bytes.
template <class T>
KESTREL_INLINE T* offset_bytes(T* pointer, int bytes) {
  using Byte = std::conditional_t<std::is_const_v<T>, const char, char>;
  return reinterpret_cast<T*>(reinterpret_cast<Byte*>(pointer) + bytes);
}

// Exact at both ends, and without the engine's call into memmove or memset, which costs more than
// a short row does.
template <class T>
KESTREL_INLINE void copy_row(T* to, const T* from, int count) {
  constexpr int kLanes = 16 / sizeof(T);
  if (count < kLanes) {
    for (int i = 0; i < kLanes - 1; ++i) {
      if (i < count) to[i] = from[i];
    }
    return;
  }
  const T* const last = from + count - kLanes;
  store(to + count - kLanes, load(last));
  for (; from < last; from += kLanes, to += kLanes) {
    store(to, load(from));
    pin(to);
  }
}

template <class T>
KESTREL_INLINE void fill_row(T* to, T value, int count) {
  constexpr int kLanes = 16 / sizeof(T);
  if (count < kLanes) {
    for (int i = 0; i < kLanes - 1; ++i) {
      if (i < count) to[i] = value;
    }
    return;
  }
  T* const last = to + count - kLanes;
  store(last, splat(value));
  for (; to < last; to += kLanes) {
    store(to, splat(value));
    pin(to);
  }
}

}  // namespace kestrel::simd
