#include "kernels/image/resample.h"

#include <algorithm>
#include <span>

#include "kernels/image/grid.h"
#include "kernels/simd.h"
#include "runtime/parallel.h"

namespace kestrel {
namespace {

using namespace simd;
using Taps = std::span<const Tap>;

struct Grid : Sampling {
  // Those of the rows and then of the columns: for each resulting image if `sources` is given, and
  // otherwise once for all.
  const Tap* taps;
  const int32_t* sources = nullptr;  // the image that each result is taken from
  float fill_value = 0;
};

KESTREL_INLINE F32 mix(F32 low, F32 high, F32 weight) { return madd(high - low, weight, low); }

// Mixes `Vectors` at `low` and `high`. All loads come before the stores, so that V8 can join pairs.
template <int Vectors>
KESTREL_INLINE void mix_vectors(const float* low, const float* high, F32 weight, float* out) {
  std::array<F32, Vectors> results;
  unroll<Vectors>([&](int v) { results[v] = mix(load(low + 4 * v), load(high + 4 * v), weight); });
  unroll<Vectors>([&](int v) { store(out + 4 * v, results[v]); });
}

// Writes whole groups of `Vectors`, and so may pass the row's end.
template <int Vectors>
[[gnu::noinline]] void stretch_by(const float* row, Taps columns, int channels, float* out) {
  for (const Tap& tap : columns) {
    const float* low = row + std::max(tap.low, 0) * channels;
    const float* high = row + std::max(tap.high, 0) * channels;
    const F32 weight = splat(tap.weight);
    float* to = out;
    out += channels;
#pragma clang loop unroll(disable)
    do {
      mix_vectors<Vectors>(low, high, weight, to);
      pin(low += 4 * Vectors);
      pin(high += 4 * Vectors);
      pin(to += 4 * Vectors);
    } while (to < out);
  }
}

// Writes up to three floats past the row's end.
void stretch_row(const float* row, Taps columns, int channels, float* out) {
  const int vectors = ceil_div(channels, 4);
  (vectors % 4 == 0   ? stretch_by<4>
   : vectors % 2 == 0 ? stretch_by<2>
                      : stretch_by<1>)(row, columns, channels, out);
}

[[gnu::noinline]] void mix_rows(const float* low, const float* high, F32 weight, int count,
                                float* out) {
#pragma clang loop unroll(disable)
  for (; count >= 16; count -= 16, pin(low += 16), pin(high += 16), pin(out += 16)) {
    mix_vectors<4>(low, high, weight, out);
  }
#pragma clang loop unroll(disable)
  for (int i = 0; i < count; i += 4) {
    store_lanes(out + i, mix(load(low + i), load(high + i), weight), std::min(4, count - i));
  }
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

// Two stretched rows for each thread.
ScratchArray<float> reserve_rows(const Sampling& sampling, Scratch& scratch) {
  const int64_t length = int64_t{sampling.to.width} * sampling.channels;
  return scratch.reserve<float>(sampling.bilinear ? length : 0, 2 * thread_count());
}

void resample(const Grid& grid, ScratchArray<float> rows, const Operands& io) {
  const auto [height, width] = grid.to;
  const int length = width * grid.channels;
  const int image_size = grid.from.height * grid.from.width * grid.channels;
  const bool own_taps = grid.sources != nullptr;
  const auto resample_range = [&](int begin, int end, int thread) {
    for (int i = begin / height; i * height < end; ++i) {
      resample_rows(grid, grid.taps + (own_taps ? i * (height + width) : 0),
                    io.in<float>(0) + (own_taps ? grid.sources[i] : i) * image_size,
                    std::max(0, begin - i * height), std::min(height, end - i * height),
                    {rows.in(io, 2 * thread)}, {rows.in(io, 2 * thread + 1)},
                    io.out<float>() + i * height * length);
    }
  };
  parallel_for(grid.count * height, 20 + int64_t{3} * width + length / 2, resample_range);
}

void spread_image(const Grid& grid, const float* dy, Range rows, float* row, float* image) {
  const int stride = grid.from.width * grid.channels;
  dy += rows.begin * grid.to.width * grid.channels;
  for (int y = rows.begin; y < rows.end; ++y) {
    std::fill_n(row, stride, 0.0F);
    for (int x = 0; x < grid.to.width; ++x, dy += grid.channels) {
      spread(dy, grid.taps[grid.to.height + x], grid.channels, row);
    }
    spread(row, grid.taps[y], stride, image);
  }
}

// The kernel that calls `body(grid, operands)`.
template <class Body>
KernelPtr on_resized_grid(const Resizing& resizing, Scratch scratch, Body body) {
  const Sampling& sampling = resizing.sampling;
  const int64_t count = int64_t{sampling.to.height} + sampling.to.width;
  Buffer taps = Buffer::of<Tap>(count);
  place_resized(resizing, taps.as<Tap>());
  KernelPtr kernel = make_kernel([sampling, body, taps = std::move(taps)](
                                     const Operands& io) { body({sampling, taps.as<Tap>()}, io); },
                                 scratch);
  kernel->table_bytes = count * int64_t{sizeof(Tap)};
  return kernel;
}

}  // namespace

KESTREL_COLD KernelPtr prepare_resize(const Resizing& resizing) {
  Scratch scratch;
  const auto rows = reserve_rows(resizing.sampling, scratch);
  const auto resize = [rows](const Grid& grid, const Operands& io) { resample(grid, rows, io); };
  return named("resize", on_resized_grid(resizing, scratch, resize));
}

KESTREL_COLD KernelPtr prepare_resize_gradient(const Resizing& resizing) {
  const int stride = resizing.sampling.from.width * resizing.sampling.channels;
  Scratch scratch;
  const auto rows = scratch.reserve<float>(stride, resizing.sampling.count);
  return on_resized_grid(resizing, scratch, [=](const Grid& grid, const Operands& io) {
    const int pixels = grid.to.height * grid.to.width;
    const auto spread_rows = [&](int i, Range part) {
      spread_image(grid, io.in<float>(0) + i * pixels * grid.channels, part, rows.in(io, i),
                   io.out<float>() + i * grid.from.height * stride);
    };
    clear_bytes(io.out(), int64_t{4} * grid.count * grid.from.height * stride);
    parallel_in_pieces(grid.count, grid.to.height,
                       int64_t{grid.to.width} * (20 + grid.channels) + stride, spread_rows);
  });
}

KESTREL_COLD KernelPtr prepare_crop(const Sampling& sampling, float fill_value) {
  const int taps_per_box = sampling.to.height + sampling.to.width;
  Scratch scratch;
  const auto rows = reserve_rows(sampling, scratch);
  const auto taps = scratch.reserve<Tap>(int64_t{sampling.count} * taps_per_box);
  const auto crop = [=](const Operands& io) {
    parallel_for(sampling.count, int64_t{10} * taps_per_box, [&](int begin, int end, int) {
      for (int i = begin; i < end; ++i) {
        place_cropped(sampling, io.in<float>(1) + 4 * i, taps.in(io) + i * taps_per_box);
      }
    });
    resample({sampling, taps.in(io), io.in<int32_t>(2), fill_value}, rows, io);
  };
  return make_kernel(crop, scratch);
}

}  // namespace kestrel
