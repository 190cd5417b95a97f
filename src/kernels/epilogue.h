// What a convolution or matrix product does to each finished sum while it is still in a register:
//
//   activation((bias + sum) * scale + shift + residual)
#pragma once

#include <cstdint>

#include "kernels/simd.h"

namespace kestrel {

enum class Activation : uint8_t { kNone, kFloor, kClamp, kSlope };

struct Epilogue {
  // One value for each output channel.
  const float* bias = nullptr;   // always given
  const float* scale = nullptr;  // optional, together with `shift`
  const float* shift = nullptr;
  const float* slope = nullptr;  // multiplies negative values, for kSlope

  // Optional, with a row of `residual_channels` for each output pixel. If that is fewer than the
  // output has, both counts are multiples of 4 and the remaining channels add nothing.
  const float* residual = nullptr;
  int residual_channels = 0;

  Activation activation = Activation::kNone;
  float floor = 0;    // for kFloor and kClamp
  float ceiling = 0;  // for kClamp

  // For the part of the output that starts at `pixel`.
  [[nodiscard]] Epilogue from_pixel(int pixel) const {
    Epilogue part = *this;
    if (residual != nullptr) part.residual += pixel * residual_channels;
    return part;
  }

  // Finishes a tile of `Pixels` by `Vectors` sums that already hold the bias. Its first channel is
  // `channel`, and `pixel_of(i)` is the number in the output of its pixel i. NaN survives every
  // activation.
  template <size_t Pixels, size_t Vectors, class PixelOf>
  KESTREL_INLINE void finish(std::array<std::array<simd::F32, Vectors>, Pixels>& sums, int channel,
                             const PixelOf& pixel_of) const {
    using namespace simd;
    const auto each_pixel = [&](int vector, const auto& update) __attribute__((always_inline)) {
      unroll<Pixels>([&](int i) { pin(sums[i][vector] = update(sums[i][vector])); });
    };
    const auto each = [&](const auto& update) __attribute__((always_inline)) {
      unroll<Vectors>([&](int j) { each_pixel(j, update); });
    };
    if (scale != nullptr) {
      unroll<Vectors>([&](int j) {
        const F32 factor = load(scale + channel + 4 * j);
        const F32 term = load(shift + channel + 4 * j);
        each_pixel(j, [&](F32 sum) { return sum * factor + term; });
      });
    }
    if (channel < residual_channels) {
      const float* first = residual + channel;
      const int step = residual_channels;
      const auto add = [&](auto vectors) __attribute__((always_inline)) {
        unroll<Pixels>([&](int i) {
          const float* from = first + pixel_of(i) * step;
          pin(from);
          unroll<vectors>([&](int j) { pin(sums[i][j] += load(from + 4 * j)); });
        });
      };
      static_assert(Vectors <= 2);
      if (Vectors == 2 && channel + 4 < step) {
        add(std::integral_constant<int, Vectors>{});
      } else {
        add(std::integral_constant<int, 1>{});
      }
    }
    if (activation == Activation::kNone) return;
    if (activation == Activation::kSlope) {
      unroll<Vectors>([&](int j) {
        const F32 factor = load(slope + channel + 4 * j);
        each_pixel(j, [&](F32 sum) { return prelu(sum, factor); });
      });
      return;
    }
    const F32 low = splat(floor);
    each([&](F32 sum) { return max(sum, low); });
    if (activation == Activation::kClamp) {
      const F32 high = splat(ceiling);
      each([&](F32 sum) { return min(sum, high); });
    }
  }
};

// Applies all of `epilogue`, the bias too, in place: for kernels that cannot do so as they go.
// Returns whether all the sums were finite.
bool apply_epilogue(const Epilogue& epilogue, float* sums, int pixels, int channels);

}  // namespace kestrel
