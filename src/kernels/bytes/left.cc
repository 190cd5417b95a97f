#include "kernels/bytes/left.h"

namespace kestrel::bytes {
namespace {

using namespace simd;

// Of the first `count` bytes, with what `widen` makes of sixteen.
template <class Widen>
KESTREL_INLINE uint32_t sum_bytes(const uint8_t* row, int count, const Widen& widen) {
  constexpr U8 kPlaces{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  U32 sums{};
  const auto add = [&](U8 bytes) {
    sums += as<U32>(wasm_i32x4_extadd_pairwise_i16x8(widen(as<v128_t>(bytes))));
  };
#pragma clang loop unroll(disable)
  for (; count >= 16; count -= 16, row += 16) add(load(row));
  if (count > 0) add(load(row) & as<U8>(kPlaces < static_cast<uint8_t>(count)));
  sums += __builtin_shufflevector(sums, sums, 2, 3, 0, 1);
  return sums[0] + sums[1];
}

}  // namespace

void convert(LeftForm form, const uint8_t* from, int count, uint8_t* to) {
  const uint8_t* const end = from + count;
  if (form.kind != Left::kCentred) {
#pragma clang loop unroll(disable)
    for (; from < end; from += 16, pin(to += 16)) store(to, load(from) ^ uint8_t{128});
    return;
  }
  const U8 flip = splat(static_cast<uint8_t>(form.flip));
  const v128_t zero = wasm_u16x8_splat(form.zero_point);
#pragma clang loop unroll(disable)
  for (; from < end; from += 16, pin(to += 32)) {
    const auto x = as<v128_t>(load(from) ^ flip);
    wasm_v128_store(to, wasm_i16x8_sub(wasm_u16x8_extend_low_u8x16(x), zero));
    wasm_v128_store(to + 16, wasm_i16x8_sub(wasm_u16x8_extend_high_u8x16(x), zero));
  }
}

void copy_windows(LeftForm form, const Geometry& geometry, const uint8_t* image, Range pixels,
                  uint8_t* to, int stride) {
  const Axis& height = geometry.height;
  const Axis& width = geometry.width;
  const int pixel_bytes = geometry.channels * form.element_bytes();
  const U8 padding = splat(static_cast<uint8_t>(form.lift()));
  int x = pixels.begin % width.out;
  int y = pixels.begin / width.out % height.out;
  int first_row = pixels.begin / width.out / height.out * height.in;
  for (int pixel = pixels.begin; pixel < pixels.end; ++pixel, to += stride) {
    const int left = width.position(x, 0);
    const bool is_one_run = width.dilation == 1 && left >= 0 && left + width.size <= width.in;
    const int taps = is_one_run ? width.size : 1;
    uint8_t* out = to;
    for (int i = 0; i < height.size; ++i) {
      const int row = height.position(y, i);
      for (int j = 0; j < width.size; j += taps) {
        const int column = width.position(x, j);
        uint8_t* const end = out + taps * pixel_bytes;
        if (row >= 0 && row < height.in && column >= 0 && column < width.in) {
          const uint8_t* from = image + ((first_row + row) * width.in + column) * pixel_bytes;
          for (; out < end; pin(out += 16), from += 16) store(out, load(from));
        } else {
          for (; out < end; pin(out += 16)) store(out, padding);
        }
        out = end;
      }
    }
    if (++x < width.out) continue;
    x = 0;
    if (++y < height.out) continue;
    y = 0;
    first_row += height.in;
  }
}

uint32_t sum_row(LeftForm form, const uint8_t* row, int count) {
  if (form.kind == Left::kCentred) return sum_bytes(row, 2 * count, [](v128_t x) { return x; });
  const uint32_t sum = form.kind == Left::kSigned
                           ? sum_bytes(row, count, wasm_i16x8_extadd_pairwise_i8x16)
                           : sum_bytes(row, count, wasm_u16x8_extadd_pairwise_u8x16);
  return sum - static_cast<uint32_t>(form.lift()) * count;
}

}  // namespace kestrel::bytes
