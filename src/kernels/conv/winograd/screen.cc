#include "kernels/conv/winograd/screen.h"

#include "runtime/pace.h"
#include "runtime/parallel.h"

namespace kestrel::winograd {
namespace {

using namespace simd;

F32 root(F32 x) { return __builtin_elementwise_sqrt(x); }

// Lane i is the sum of vector i.
KESTREL_INLINE F32 sum_each(std::array<F32, 4> vectors) {
  transpose(vectors);
  return (vectors[0] + vectors[1]) + (vectors[2] + vectors[3]);
}

// In every lane.
template <int Line>
KESTREL_INLINE F32 sum_tile(const float* plane, int pitch) {
  F32 left{};
  F32 right{};
  unroll<Line>([&](int row) {
    left += load(plane + row * pitch);
    if (Line > 4) right += load(plane + row * pitch + Line - 4);
  });
  return sum_lanes(left + (Line == 8 ? right : __builtin_shufflevector(right, F32{}, 2, 3, 4, 4)));
}

// For each row of a tile's windows, the sums of four that lie side by side.
template <int Line, int Side>
KESTREL_INLINE std::array<F32, Side> sum_windows(const float* plane, int pitch) {
  constexpr int kSize = Line - Side + 1;
  std::array<F32, Side> windows{};
  unroll<Line>([&](int row) {
    F32 sum = load(plane + row * pitch);
    unroll<kSize - 1>([&](int i) { sum += load(plane + row * pitch + i + 1); });
    unroll<Side>([&](int y) {
      if (y == row) windows[y] = sum;
      if (y < row && row < y + kSize) windows[y] += sum;
    });
  });
  return windows;
}

}  // namespace

void measure_pixels(const float* in, int count, int channels, const float* channel_scales,
                    float* sums, float* squares) {
  // The last vector of channels overlaps the one before it, and counts only its new lanes.
  const F32 last_scales =
      I32{3, 2, 1, 0} < channels % 4 ? load(channel_scales + channels - 4) : F32{};
  for (int x = 0; x < count; x += 4) {
    std::array<const float*, 4> pixels;
    unroll<4>([&](int i) { pixels[i] = in + std::min(x + i, count - 1) * channels; });
    std::array<F32, 4> sum{};
    std::array<F32, 4> square{};
    const auto add = [&](int channel, F32 scales) __attribute__((always_inline)) {
      unroll<4>([&](int i) {
        const F32 z = __builtin_elementwise_abs(load(pixels[i] + channel)) * scales;
        pin(sum[i] += z);
        pin(square[i] = madd(z, z, square[i]));
      });
    };
#pragma clang loop unroll(disable)
    for (int channel = 0; channel + 4 <= channels; channel += 4) {
      add(channel, load(channel_scales + channel));
    }
    if (channels % 4 != 0) add(channels - 4, last_scales);
    store_lanes(sums + x, sum_each(sum), std::min(4, count - x));
    store_lanes(squares + x, sum_each(square), std::min(4, count - x));
  }
}

Screen::Screen(const Tiling& tiling, Scratch& scratch)
    : tiling_(tiling),
      rows_(tiling.tiles_down() * tiling.side + tiling.window_size() - 1),
      // Vectors reach up to 3 pixels beyond the last tile.
      pitch_(tiling.tiles_across() * tiling.side + tiling.window_size() + 2),
      sums_(scratch.reserve<float>(int64_t{tiling.batch} * rows_ * pitch_)),
      squares_(scratch.reserve<float>(int64_t{tiling.batch} * rows_ * pitch_)),
      marks_(scratch.reserve<uint8_t>(tiling.out_pixels())),
      marked_(scratch.reserve<std::atomic<int>>(1)) {}

int Screen::run(const Operands& operands, const ErrorBound& bound,
                const float* channel_scales) const {
  std::atomic<int>& marked = *marked_.in(operands);
  pace::run_whole([&] {
    std::fill_n(marks_.in(operands), tiling_.out_pixels(), 0);
    marked = 0;
  });
  parallel_for(tiling_.batch * rows_, int64_t{pitch_} * (tiling_.channels / 2 + 4),
               [&](int begin, int end, int) {
                 for (int row = begin; row < end; ++row) measure_row(operands, channel_scales, row);
               });
  const int side = tiling_.side;
  const auto screen = tiling_.line() == 8 ? &Screen::screen_tiles<8, 4>
                      : tiling_.line() == 4
                          ? (side == 2 ? &Screen::screen_tiles<4, 2> : &Screen::screen_tiles<4, 3>)
                      : side == 2 ? &Screen::screen_tiles<6, 2>
                      : side == 4 ? &Screen::screen_tiles<6, 4>
                                  : &Screen::screen_tiles<6, 5>;
  parallel_for(tiling_.batch * tiling_.tiles_down(), int64_t{100} * tiling_.tiles_across(),
               [&](int begin, int end, int) {
                 for (int i = begin; i < end; ++i) marked += (this->*screen)(operands, bound, i);
               });
  return marked;
}

void Screen::measure_row(const Operands& operands, const float* channel_scales, int row) const {
  float* const sums = sums_.in(operands) + row * pitch_;
  float* const squares = squares_.in(operands) + row * pitch_;
  fill_row(sums, 0.0F, pitch_);
  fill_row(squares, 0.0F, pitch_);
  const Track& width = tiling_.width;
  const int y = row % rows_ - tiling_.height.pad;
  if (y < 0 || y >= tiling_.height.in) return;

  const int channels = tiling_.channels;
  const float* const line =
      operands.in<float>(0) + (row / rows_ * tiling_.height.in + y) * width.in * channels;
  const int first = std::max(0, -width.pad);
  const int end = std::min(width.in, pitch_ - width.pad);
  measure_pixels(line + first * channels, end - first, channels, channel_scales,
                 sums + first + width.pad, squares + first + width.pad);
}

template <int Line, int Side>
int Screen::screen_tiles(const Operands& operands, const ErrorBound& bound, int tile_row) const {
  const int image = tile_row / tiling_.tiles_down();
  const int top = tile_row % tiling_.tiles_down() * Side;
  const float* sums = sums_.in(operands) + (image * rows_ + top) * pitch_;
  const float* squares = squares_.in(operands) + (image * rows_ + top) * pitch_;
  int marked = 0;
  for (int left = 0; left < tiling_.width.windows; left += Side) {
    // A tile of zeros gives exactly zero.
    if (sum_tile<Line>(sums + left, pitch_)[0] == 0) continue;
    const F32 tile_norm = root(sum_tile<Line>(squares + left, pitch_));
    for (int x = left; x < left + Side; x += 4) {
      const auto window_sums = sum_windows<Line, Side>(sums + x, pitch_);
      const auto window_squares = sum_windows<Line, Side>(squares + x, pitch_);
      const I32 in_tile = I32{0, 1, 2, 3} < left + Side - x;
#pragma clang loop unroll(disable)
      for (int y = 0; y < Side; ++y) {
        const I32 fails =
            in_tile & ~(bound.holds(window_sums[y], root(window_squares[y]), tile_norm) &
                        (window_sums[y] > kSmallestSum));
        if (!any(fails)) continue;
#pragma clang loop unroll(disable)
        for (int i = 0; i < 4; ++i) {
          if (fails[i] != 0) marked += mark_window(operands, image, top + y, x + i);
        }
      }
    }
  }
  return marked;
}

// Returns how many of the window's pixels lie inside the result.
[[gnu::noinline]] int Screen::mark_window(const Operands& operands, int image, int y, int x) const {
  const auto pixels_of = [&](const Track& track, int window) {
    const int first = window * tiling_.phases - track.skipped;
    return Range{std::clamp(first, 0, track.out), std::min(first + tiling_.phases, track.out)};
  };
  const Range rows = pixels_of(tiling_.height, y);
  const Range columns = pixels_of(tiling_.width, x);
  for (int row = rows.begin; row < rows.end; ++row) {
    uint8_t* const marks =
        marks_.in(operands) + (image * tiling_.height.out + row) * tiling_.width.out;
    for (int column = columns.begin; column < columns.end; ++column) marks[column] = 1;
  }
  return rows.size() * columns.size();
}

void Screen::mark_tile(const Operands& operands, Corner corner) const {
  for (int y = 0; y < tiling_.side; ++y) {
    for (int x = 0; x < tiling_.side; ++x) {
      mark_window(operands, corner.image, corner.y + y, corner.x + x);
    }
  }
}

}  // namespace kestrel::winograd
