// Numbers that order elements. Both zeros have one, and all NaNs the highest.
#pragma once

#include "kernels/simd.h"
#include "runtime/dtype.h"

namespace kestrel {

// Of a float32 or an int32.
inline uint32_t key_of(uint32_t bits, bool is_float) {
  constexpr uint32_t kMiddle = 0x80000000;
  if (!is_float) return bits ^ kMiddle;
  const uint32_t magnitude = bits & ~kMiddle;
  if (magnitude > 0x7f800000) return UINT32_MAX;
  return bits >= kMiddle ? kMiddle - magnitude : kMiddle + magnitude;
}

// Of an int64, a uint64 or a float64.
inline uint64_t key_of(uint64_t bits, DType dtype) {
  constexpr uint64_t kMiddle = uint64_t{1} << 63;
  if (dtype != DType::kFloat64) return dtype == DType::kInt64 ? bits ^ kMiddle : bits;
  const uint64_t magnitude = bits & ~kMiddle;
  if (magnitude > uint64_t{0x7ff} << 52) return UINT64_MAX;
  return bits >= kMiddle ? kMiddle - magnitude : kMiddle + magnitude;
}

// Of an element of any of those five.
inline uint64_t key_at(DType dtype, const void* elements, int index) {
  if (size_of(dtype) == 8) return key_of(static_cast<const uint64_t*>(elements)[index], dtype);
  return key_of(static_cast<const uint32_t*>(elements)[index], dtype == DType::kFloat32);
}

// The order of float32 or int32, in signed numbers.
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
