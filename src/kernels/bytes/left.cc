#include "kernels/bytes/left.h"

namespace kestrel::bytes {
namespace {

using namespace simd;

// Of the first `count` bytes of each row, xor `flip`, with what `widen` makes of sixteen. It
// overshoots to a multiple of four rows, by repeating the last.
template <class Widen>
KESTREL_INLINE void sum_bytes(const uint8_t* first, int stride, int count, uint8_t flip,
                              std::span<uint32_t> sums, const Widen& widen) {
  constexpr U8 kPlaces{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  const int last = (count - 1) & -16;
  const auto mask = as<U8>(kPlaces < static_cast<uint8_t>(count - last));
  const auto lanes = [&](U8 bytes) {
    return as<U32>(wasm_i32x4_extadd_pairwise_i16x8(widen(as<v128_t>(bytes))));
  };
  const int rows = static_cast<int>(sums.size());
#pragma clang loop unroll(disable)
  for (int row = 0; row < rows; row += 4) {
    std::array<const uint8_t*, 4> from;
    std::array<U32, 4> parts;
    unroll<4>([&](int i) {
      from[i] = first + std::min(row + i, rows - 1) * stride;
      parts[i] = lanes((load(from[i] + last) ^ flip) & mask);
    });
#pragma clang loop unroll(disable)
    for (int at = 0; at < last; at += 16)
      unroll<4>([&](int i) { parts[i] += lanes(load(from[i] + at) ^ flip); });
    transpose(parts);
    store(sums.data() + row, (parts[0] + parts[1]) + (parts[2] + parts[3]));
  }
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
  const Axis height = geometry.height;
  const Axis width = geometry.width;
  const int pixel_bytes = geometry.channels * form.element_bytes();
  const U8 padding = splat(static_cast<uint8_t>(form.lift()));
  int x = pixels.begin % width.out;
  int y = pixels.begin / width.out % height.out;
  int first_row = pixels.begin / width.out / height.out * height.in;
  const int run = width.size * pixel_bytes;
  // As in a first layer, whose windows are three short runs.
  const bool is_small = height.size == 3 && width.dilation == 1 && run <= 16;
  for (int pixel = pixels.begin; pixel < pixels.end; ++pixel, to += stride) {
    const int top = height.position(y, 0);
    if (is_small && top >= 0 && height.position(y, 2) < height.in && width.position(x, 0) >= 0) {
      // The last of those that need no padding is left for the general way.
      const int inside = (width.in - width.size - width.position(x, 0)) / width.stride;
      const int count = std::min({inside, pixels.end - pixel - 1, width.out - x - 1});
      const int down = height.dilation * width.in * pixel_bytes;
      const int along = width.stride * pixel_bytes;
      const uint8_t* from =
          image + ((first_row + top) * width.in + width.position(x, 0)) * pixel_bytes;
#pragma clang loop unroll(disable)
      for (int i = 0; i < count; ++i, ++x, ++pixel, from += along, pin(to += stride)) {
        unroll<3>([&](int row) { store(to + row * run, load(from + row * down)); });
      }
    }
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

void sum_rows(LeftForm form, const uint8_t* first, int stride, int count, uint32_t factor,
              std::span<uint32_t> sums) {
  uint32_t lift = form.lift();
  if (form.kind == Left::kCentred) {
    sum_bytes(first, stride, 2 * count, 0, sums, [](v128_t x) { return x; });
  } else {
    sum_bytes(first, stride, count, form.kind == Left::kSigned ? 128 : 0, sums,
              [](v128_t x) { return wasm_u16x8_extadd_pairwise_u8x16(x); });
    lift = form.zero_point;
  }
#pragma clang loop unroll(disable)
  for (size_t row = 0; row < sums.size(); row += 4)
    store(sums.data() + row, (load(sums.data() + row) - lift * count) * factor);
}

}  // namespace kestrel::bytes
