// From floats to bytes, as every quantized kernel ends.
#pragma once

#include "kernels/simd.h"
#include "runtime/dtype.h"
#include "runtime/shape.h"

namespace kestrel::bytes {

// What makes a byte of that dtype an unsigned one of the same order: 128 or 0, by xor or by adding.
constexpr int unsigned_flip(DType dtype) { return dtype == DType::kInt8 ? 128 : 0; }

// Zero points in that unsigned form. One beyond the dtype counts as its nearest.
KESTREL_INLINE simd::I32 unsigned_zeros(simd::I32 zeros, int flip) {
  return simd::min(simd::max(zeros, simd::splat(-flip)), simd::splat(255 - flip)) + flip;
}

// The least and the greatest byte that a result may have.
struct Clamp {
  int low;
  int high;

  static constexpr Clamp whole(DType dtype) {
    return {-unsigned_flip(dtype), 255 - unsigned_flip(dtype)};
  }
};

// clamp(round(x) + zero), with ties to even. NaN gives the least.
class Rounding {
 public:
  // A zero point beyond the dtype counts as its nearest.
  Rounding(DType dtype, int zero, Clamp clamp) {
    const int flip = unsigned_flip(dtype);
    zero = std::clamp(zero, -flip, 255 - flip);
    low_ = simd::splat(static_cast<float>(clamp.low - zero));
    origin_ = simd::as<simd::I32>(rounder_) - (zero + flip);
    high_ = wasm_u8x16_splat(clamp.high + flip);
    flip_ = wasm_u8x16_splat(flip);
    simd::pin(rounder_);
  }

  // Eight 16-bit lanes, which `join` takes.
  [[nodiscard]] KESTREL_INLINE v128_t half(simd::F32 a, simd::F32 b) const {
    using namespace simd;
    const auto whole = [&](F32 x) { return as<I32>(max(low_, x) + rounder_) - origin_; };
    return wasm_i16x8_narrow_i32x4(whole(a), whole(b));
  }
  [[nodiscard]] KESTREL_INLINE v128_t join(v128_t a, v128_t b) const {
    return wasm_u8x16_min(wasm_u8x16_narrow_i16x8(a, b), high_) ^ flip_;
  }

 private:
  // A sum near 1.5 * 2^23 has no bits left for a fraction, and holds an integer in its low ones.
  simd::F32 rounder_ = simd::splat(0x1.8p23F);
  simd::F32 low_;
  simd::I32 origin_;
  v128_t high_;
  v128_t flip_;
};

// Stores the first `count` of sixteen bytes, or all.
KESTREL_INLINE void store_bytes(uint8_t* to, v128_t bytes, int count) {
  if (count >= 16) return wasm_v128_store(to, bytes);
  if (count >= 8) {
    wasm_v128_store64_lane(to, bytes, 0);
    bytes = wasm_i64x2_shuffle(bytes, bytes, 1, 1);
    to += 8;
    count -= 8;
  }
#pragma clang loop unroll(disable) vectorize(disable)
  for (uint64_t rest = wasm_u64x2_extract_lane(bytes, 0); count > 0; --count, rest >>= 8)
    *to++ = static_cast<uint8_t>(rest);
}

}  // namespace kestrel::bytes
