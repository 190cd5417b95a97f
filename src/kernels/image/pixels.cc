#include "kernels/image/pixels.h"

#include <wasm_simd128.h>

#include <algorithm>

#include "runtime/parallel.h"

namespace kestrel {
namespace {

v128_t levels(const int32_t* values) { return wasm_v128_load(values); }

// The nearest level, a half upwards. In float32, a product just below a half could round to it.
v128_t levels(const float* values) {
  const auto scaled = [](const float* pair) {
    const v128_t wide = wasm_f64x2_promote_low_f32x4(wasm_v128_load64_zero(pair));
    const v128_t product = wasm_f64x2_mul(wide, wasm_f64x2_const_splat(255));
    return wasm_i32x4_trunc_sat_f64x2_zero(wasm_f64x2_add(product, wasm_f64x2_const_splat(0.5)));
  };
  return wasm_i64x2_shuffle(scaled(values), scaled(values + 2), 0, 2);
}

// The levels of four pixels as consecutive bytes.
template <int kChannels, class T>
v128_t bytes_of(const T* values) {
  const auto part = [&](int i) { return levels(values + 4 * std::min(i, kChannels - 1)); };
  return wasm_u8x16_narrow_i16x8(wasm_i16x8_narrow_i32x4(part(0), part(1)),
                                 wasm_i16x8_narrow_i32x4(part(2), part(3)));
}

template <int kChannels, class T>
v128_t four_pixels(const T* values, v128_t alpha) {
  const v128_t bytes = bytes_of<kChannels>(values);
  if constexpr (kChannels == 1) {
    return wasm_i8x16_shuffle(bytes, alpha, 0, 0, 0, 16, 1, 1, 1, 16, 2, 2, 2, 16, 3, 3, 3, 16);
  } else if constexpr (kChannels == 3) {
    return wasm_i8x16_shuffle(bytes, alpha, 0, 1, 2, 16, 3, 4, 5, 16, 6, 7, 8, 16, 9, 10, 11, 16);
  } else {
    return bytes;
  }
}

template <int kChannels, class T>
void pack(const T* image, int pixels, uint8_t alpha, uint32_t* out) {
  const v128_t alphas = wasm_u8x16_splat(alpha);
  parallel_for(pixels / 4, 8 * kChannels, [&](int begin, int end, int) {
    for (int i = 4 * begin; i < 4 * end; i += 4) {
      wasm_v128_store(out + i, four_pixels<kChannels>(image + i * kChannels, alphas));
    }
  });
  const int done = pixels / 4 * 4;
  T values[4 * kChannels] = {};
  uint32_t packed[4];
  std::copy(image + done * kChannels, image + pixels * kChannels, values);
  wasm_v128_store(packed, four_pixels<kChannels>(values, alphas));
  std::copy_n(packed, pixels - done, out + done);
}

}  // namespace

template <class T>
bool is_drawable(std::span<const T> values) {
  int strays = 0;
  for (const T value : values) strays += value < 0 || value > kWhite<T> ? 1 : 0;
  return strays == 0;
}

template <class T>
void pack_rgba(const T* image, int pixels, int channels, uint8_t alpha, uint32_t* out) {
  const auto function = channels == 1 ? pack<1, T> : channels == 3 ? pack<3, T> : pack<4, T>;
  function(image, pixels, alpha, out);
}

template bool is_drawable(std::span<const float>);
template bool is_drawable(std::span<const int32_t>);
template void pack_rgba(const float*, int, int, uint8_t, uint32_t*);
template void pack_rgba(const int32_t*, int, int, uint8_t, uint32_t*);

}  // namespace kestrel
