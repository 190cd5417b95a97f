// The one-dimensional transforms of Winograd's convolution. A window of `Points` inputs and a
// filter are evaluated at that many points, multiplied there, and interpolated to the outputs.
//
// The points are 0, pairs of opposite sign, and infinity. With six, the pairs are the square roots
// of 2 and of 1/2, which round several times less than the usual 1 and 2.
#pragma once

#include <numbers>

#include "kernels/simd.h"

namespace kestrel::winograd {

template <int N>
using Line = std::array<simd::F32, N>;

inline constexpr float kOuter = std::numbers::sqrt2_v<float>;
inline constexpr float kInner = kOuter / 2;

// A factor that stays in a register. As a literal, the engine would rebuild it at every use.
KESTREL_INLINE simd::F32 factor(float value) {
  simd::F32 vector = simd::splat(value);
  simd::pin(vector);
  return vector;
}

template <int Points>
struct InputTransform;

template <>
struct InputTransform<4> {
  KESTREL_INLINE Line<4> operator()(const Line<4>& d) const {
    return {d[2] - d[0], d[2] + d[1], d[2] - d[1], d[3] - d[1]};
  }
};

template <>
struct InputTransform<6> {
  simd::F32 half = factor(-0.5F);
  simd::F32 both = factor(-2.5F);
  simd::F32 outer = factor(kOuter);
  simd::F32 inner = factor(kInner);

  KESTREL_INLINE Line<6> operator()(const Line<6>& d) const {
    using simd::madd;
    const auto even_outer = madd(d[2], half, d[4]);
    const auto odd_outer = madd(d[1], half, d[3]) * outer;
    const auto even_inner = d[4] - (d[2] + d[2]);
    const auto odd_inner = (d[3] - (d[1] + d[1])) * inner;
    return {madd(d[2], both, d[0] + d[4]), even_outer + odd_outer, even_outer - odd_outer,
            even_inner + odd_inner,        even_inner - odd_inner, madd(d[3], both, d[1] + d[5])};
  }
};

template <int Points, int Outputs>
struct OutputTransform;

template <int Outputs>
struct OutputTransform<4, Outputs> {
  KESTREL_INLINE Line<Outputs> operator()(const Line<4>& m) const {
    const auto even = m[1] + m[2];
    const auto odd = m[1] - m[2];
    if constexpr (Outputs == 2) {
      return {m[0] + even, odd + m[3]};
    } else {
      return {m[0] + even, odd, even + m[3]};
    }
  }
};

template <int Outputs>
struct OutputTransform<6, Outputs> {
  simd::F32 half = factor(0.5F);
  simd::F32 outer = factor(kOuter);
  simd::F32 inner = factor(kInner);

  KESTREL_INLINE Line<Outputs> operator()(const Line<6>& m) const {
    using simd::madd;
    const auto even_outer = m[1] + m[2];
    const auto odd_outer = (m[1] - m[2]) * outer;
    const auto even_inner = m[3] + m[4];
    const auto odd_inner = (m[3] - m[4]) * inner;
    const auto first = m[0] + even_outer + even_inner;
    const auto second = odd_outer + odd_inner;
    const auto third = madd(even_inner, half, even_outer + even_outer);
    const auto fourth = madd(odd_inner, half, odd_outer + odd_outer);
    if constexpr (Outputs == 2) {
      return {first, second + m[5]};
    } else if constexpr (Outputs == 4) {
      return {first, second, third, fourth + m[5]};
    } else {
      // The fourth powers are 4 and 1/4: half of the third output's 2 and 1/2, and 3 more.
      return {first, second, third, fourth,
              madd(third, half, even_outer + even_outer + even_outer + m[5])};
    }
  }
};

// What tap number `tap` of a filter of `size` adds at point number `point`.
constexpr float filter_factor(int points, int size, int point, int tap) {
  if (point == points - 1) return tap == size - 1 ? 1 : 0;
  constexpr double kRoot = std::numbers::sqrt2;
  const std::array<double, 5> at = points == 4
                                       ? std::array<double, 5>{0, 1, -1}
                                       : std::array{0.0, kRoot, -kRoot, 1 / kRoot, -1 / kRoot};
  double result = 1;
  for (int i = 0; i < tap; ++i) result *= at[point];
  for (int other = 0; other < points - 1; ++other) {
    if (other != point) result /= at[point] - at[other];
  }
  return static_cast<float>(result);
}

}  // namespace kestrel::winograd
