// Numbers that order elements of float32 or int32. Both zeros have one, and all NaNs the highest.
#pragma once

#include "kernels/simd.h"

namespace kestrel {

inline uint32_t key_of(uint32_t bits, bool is_float) {
  constexpr uint32_t kMiddle = 0x80000000;
  if (!is_float) return bits ^ kMiddle;
  const uint32_t magnitude = bits & ~kMiddle;
  if (magnitude > 0x7f800000) return UINT32_MAX;
  return bits >= kMiddle ? kMiddle - magnitude : kMiddle + magnitude;
}

// The same order, in signed numbers.
KESTREL_INLINE simd::I32 signed_keys_of(simd::I32 bits, bool is_float) {
  using namespace simd;
  if (!is_float) return bits;
  const F32 x = as<F32>(bits);
  const I32 magnitude = as<I32>(__builtin_elementwise_abs(x));
  const I32 sign = bits >> 31;
  const I32 is_nan = wasm_f32x4_ne(as<v128_t>(x), as<v128_t>(x));
  return max((magnitude ^ sign) - sign, as<I32>(as<U32>(is_nan) >> 1) | (~is_nan << 31));
}

}  // namespace kestrel
