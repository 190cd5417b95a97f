#include "kernels/image/resample.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "kernels/simd.h"
#include "runtime/buffer.h"
#include "runtime/parallel.h"

namespace kestrel {
namespace {

using namespace simd;
using Taps = std::span<const Tap>;

KESTREL_INLINE F32 mix(F32 low, F32 high, F32 weight) { return madd(high - low, weight, low); }

// Writes up to three floats past the row's end.
void stretch_row(const float* row, Taps columns, int channels, float* out) {
  for (const Tap& tap : columns) {
    const float* low = row + std::max(tap.low, 0) * channels;
    const float* high = row + std::max(tap.high, 0) * channels;
    const F32 weight = splat(tap.weight);
    int i = 0;
#pragma clang loop unroll(disable)
    do {
      store(out + i, mix(load(low + i), load(high + i), weight));
    } while ((i += 4) < channels);
    out += channels;
  }
}

void mix_rows(const float* low, const float* high, F32 weight, int count, float* out) {
  const int last = (count - 1) & -4;
  for (int i = 0; i < last; i += 4) store(out + i, mix(load(low + i), load(high + i), weight));
  store_lanes(out + last, mix(load(low + last), load(high + last), weight), count - last);
}

void pick_columns(const float* row, Taps columns, int channels, float* out) {
  if (channels == 1) {
    for (const Tap& tap : columns) *out++ = row[std::max(tap.low, 0)];
    return;
  }
  for (const Tap& tap : columns) {
    copy_row(out, row + std::max(tap.low, 0) * channels, channels);
    out += channels;
  }
}

// A row of the source, stretched to the result's width. Neighbouring results share these.
struct Stretched {
  float* values;
  const float* source = nullptr;
};

// Rows `begin` to `end` of one resulting image.
void resample_rows(const Grid& grid, const Tap* taps, const float* image, int begin, int end,
                   Stretched low, Stretched high, float* out) {
  const int channels = grid.channels;
  const int length = grid.to.width * channels;
  const int stride = grid.from.width * channels;
  const Taps columns(taps + grid.to.height, grid.to.width);
  const bool overhangs =
      grid.sources != nullptr &&
      std::ranges::any_of(columns, [](const Tap& tap) { return tap.low == Tap::kOutside; });
  const auto stretch = [&](Stretched& row, const float* source) {
    if (std::exchange(row.source, source) != source)
      stretch_row(source, columns, channels, row.values);
  };
  for (int y = begin; y < end; ++y) {
    const Tap& tap = taps[y];
    float* to = out + y * length;
    if (tap.low == Tap::kOutside) {
      fill_row(to, grid.fill_value, length);
      continue;
    }
    const float* source = image + tap.low * stride;
    if (grid.bilinear) {
      if (high.source == source && low.source != source) std::swap(low, high);
      stretch(low, source);
      if (tap.high != tap.low) stretch(high, image + tap.high * stride);
      mix_rows(low.values, (tap.high != tap.low ? high : low).values, splat(tap.weight), length,
               to);
    } else if (y > begin && taps[y - 1].low == tap.low) {
      copy_row(to, to - length, length);
    } else {
      pick_columns(source, columns, channels, to);
    }
    for (int x = 0; overhangs && x < grid.to.width; ++x) {
      if (columns[x].low == Tap::kOutside) fill_row(to + x * channels, grid.fill_value, channels);
    }
  }
}

[[gnu::noinline]] void add_scaled(const float* from, float factor, int count, float* to) {
  int i = 0;
  for (; i + 4 <= count; i += 4) store(to + i, madd(load(from + i), splat(factor), load(to + i)));
#pragma clang loop vectorize(disable) unroll(disable)
  for (; i < count; ++i) to[i] += from[i] * factor;
}

// Adds `count` elements to the slices of `to` that `tap` reads.
void spread(const float* from, const Tap& tap, int count, float* to) {
  add_scaled(from, 1 - tap.weight, count, to + tap.low * count);
  if (tap.high != tap.low) add_scaled(from, tap.weight, count, to + tap.high * count);
}

}  // namespace

Tap Tap::at(double position, int size, bool bilinear) {
  position = std::clamp(position, 0.0, size - 1.0);
  const int low = static_cast<int>(bilinear ? position : position + 0.5);
  if (!bilinear) return {low, low};
  return {low, static_cast<int>(std::ceil(position)), static_cast<float>(position - low)};
}

void resample(const Grid& grid, const float* images, float* out) {
  const auto [height, width] = grid.to;
  const int length = width * grid.channels;
  const int64_t room = grid.bilinear ? length + 16 : 0;
  const Buffer scratch = Buffer::of<float>(2 * room * thread_count());
  parallel_for(grid.count * height, 20 + int64_t{3} * width + length / 2,
               [&](int begin, int end, int thread) {
                 float* rows = scratch.as<float>() + 2 * room * thread;
                 for (int i = begin / height; i * height < end; ++i) {
                   const bool own_taps = grid.sources != nullptr;
                   const int source = own_taps ? grid.sources[i] : i;
                   resample_rows(
                       grid, &grid.taps[own_taps ? i * (height + width) : 0],
                       images + source * grid.from.height * grid.from.width * grid.channels,
                       std::max(0, begin - i * height), std::min(height, end - i * height), {rows},
                       {rows + room}, out + i * height * length);
                 }
               });
}

void resample_backprop(const Grid& grid, const float* dy, float* out) {
  const auto [height, width] = grid.to;
  const int channels = grid.channels;
  const int stride = grid.from.width * channels;
  const Buffer scratch = Buffer::of<float>(int64_t{stride} * thread_count());
  parallel_for(grid.count, int64_t{height} * width * (20 + channels),
               [&](int begin, int end, int thread) {
                 float* row = scratch.as<float>() + stride * thread;
                 for (int i = begin; i < end; ++i) {
                   float* image = out + i * grid.from.height * stride;
                   std::fill_n(image, grid.from.height * stride, 0.0F);
                   for (int y = 0; y < height; ++y) {
                     std::fill_n(row, stride, 0.0F);
                     for (int x = 0; x < width; ++x) {
                       spread(dy + ((i * height + y) * width + x) * channels, grid.taps[height + x],
                              channels, row);
                     }
                     spread(row, grid.taps[y], stride, image);
                   }
                 }
               });
}

}  // namespace kestrel
