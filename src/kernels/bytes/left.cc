#include "kernels/bytes/left.h"

#include <cmath>

#include "kernels/elementwise/math.h"
#include "runtime/pace.h"
#include "runtime/parallel.h"

namespace kestrel::bytes {
namespace {

using namespace simd;

// What the loops keep in registers.
struct Constants {
  // A sum near 1.5 * 2^23 has no bits left for a fraction, and holds an integer in its low ones.
  F32 rounder = splat(0x1.8p23F);
  F32 lowest = splat(-1024.0F);
  v128_t lift;
  v128_t low;
  v128_t high;
};

KESTREL_INLINE I32 whole(I32 x, const Constants& /*constants*/) { return x; }
KESTREL_INLINE I32 whole(F32 x, const Constants& constants) {
  return as<I32>(max(constants.lowest, x) + constants.rounder) - as<I32>(constants.rounder);
}

template <class T>
void narrow_run(LeftForm form, const T* from, int count, uint8_t* to) {
  const auto shorts = [](int value) { return wasm_i16x8_splat(static_cast<int16_t>(value)); };
  Constants constants{.lift = shorts(form.lift()),
                      .low = shorts(-128 - form.zero_point),
                      .high = shorts(127 - form.zero_point)};
  pin(constants.rounder);
  pin(constants.lowest);
#pragma clang loop unroll(disable)
  for (const T* const end = from + count; from < end; pin(from += 16), pin(to += 16)) {
    std::array<v128_t, 2> halves;
    unroll<2>([&](auto i) {
      halves[i] = wasm_i16x8_narrow_i32x4(whole(load(from + 8 * i), constants),
                                          whole(load(from + (8 * i + 4)), constants));
    });
    if (form.kind == Left::kCentred) {
      for (v128_t& half : halves) {
        half = wasm_i16x8_min(wasm_i16x8_max(half, constants.low), constants.high);
      }
      wasm_v128_store(to, halves[0]);
      wasm_v128_store(to += 16, halves[1]);
      continue;
    }
    for (v128_t& half : halves) half = wasm_i16x8_add_sat(half, constants.lift);
    wasm_v128_store(to, form.kind == Left::kSigned ? wasm_i8x16_narrow_i16x8(halves[0], halves[1])
                                                   : wasm_u8x16_narrow_i16x8(halves[0], halves[1]));
  }
}

template <class T>
uint32_t sum_as(const uint8_t* row, int count) {
  uint32_t sum = 0;
#pragma clang loop unroll(disable) interleave(disable)
  for (int i = 0; i < count; ++i) sum += reinterpret_cast<const T*>(row)[i];
  return sum;
}

// Of some floats and 0.
struct Extent {
  void include(const float* x, int count);
  // The scale and the zero point.
  [[nodiscard]] std::pair<float, int32_t> fit() const;

  float least;
  float most;
  bool has_nan;
};

void Extent::include(const float* x, int count) {
  std::array<F32, 2> low{splat(least)};
  std::array<F32, 2> high{splat(most)};
  I32 nans{};
  const auto take = [&](int i, F32 value) {
    low[i] = min(low[i], value);
    high[i] = max(high[i], value);
    nans |= math::is_nan(value);
  };
#pragma clang loop unroll(disable)
  for (; count >= 8; count -= 8, pin(x += 8)) unroll<2>([&](int i) { take(i, load(x + 4 * i)); });
  unroll<2>([&](int i) { take(i, math::only(math::first_lanes(count - 4 * i), load(x + 4 * i))); });
  least = math::across(min(low[0], low[1]), [](F32 a, F32 b) { return min(a, b); })[0];
  most = math::across(max(high[0], high[1]), [](F32 a, F32 b) { return max(a, b); })[0];
  has_nan |= any(nans);
}

std::pair<float, int32_t> Extent::fit() const {
  const float scale = has_nan ? NAN : most == least ? 1 : (most - least) / 255;
  const float zero = std::nearbyint(-least / scale);
  return {scale, (zero > 0 ? static_cast<int>(std::min(zero, 255.0F)) : 0) - 128};
}

}  // namespace

KESTREL_COLD KernelPtr prepare_fit(int count) {
  Scratch scratch;
  const auto extent = scratch.reserve<Extent>(1);
  const auto find = [=](const Operands& io) {
    clear_bytes(extent.in(io), sizeof(Extent));
    serial_for(count, 1, [&](Range part) {
      extent.in(io)->include(io.in<float>(0) + part.begin, part.size());
    });
    pace::run_whole(
        [&] { std::tie(*io.out<float>(0), *io.out<int32_t>(1)) = extent.in(io)->fit(); });
  };
  return make_kernel(find, scratch);
}

void narrow(LeftForm form, DType dtype, const void* from, int count, uint8_t* to) {
  constexpr int kRun = 2048;
  parallel_for(ceil_div(count, kRun), kRun / 2, [&](int begin, int end, int) {
    const int first = begin * kRun;
    const int length = std::min(count - first, (end - begin) * kRun);
    uint8_t* const out = to + first * form.element_bytes();
    dtype == DType::kFloat32
        ? narrow_run(form, static_cast<const float*>(from) + first, length, out)
        : narrow_run(form, static_cast<const int32_t*>(from) + first, length, out);
  });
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
  const uint32_t sum = form.kind == Left::kSigned     ? sum_as<int8_t>(row, count)
                       : form.kind == Left::kUnsigned ? sum_as<uint8_t>(row, count)
                                                      : sum_as<int16_t>(row, count);
  return sum - static_cast<uint32_t>(form.lift()) * count;
}

}  // namespace kestrel::bytes
