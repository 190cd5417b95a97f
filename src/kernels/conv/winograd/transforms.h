// The one-dimensional transforms of Winograd's convolution. A window of `Points` inputs and a
// filter are evaluated at that many points, multiplied there, and interpolated to the outputs.
//
// The points are 0, pairs of opposite sign, and infinity. With six, the pairs are the square roots
// of 2 and of 1/2, which round several times less than the usual 1 and 2. With eight, they are
// 1, 2 and 1/2.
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

template <>
struct InputTransform<8> {
  simd::F32 ends = factor(5.25F);
  // For each pair, the sum of the other pairs' squares, negated.
  Line<3> sums{factor(-4.25F), factor(-1.25F), factor(-5)};
  simd::F32 quarter = factor(0.25F);
  simd::F32 four = factor(4);
  simd::F32 half = factor(0.5F);

  // Calls put(point, value) for each point in turn, since the registers cannot hold them all.
  template <class Put>
  KESTREL_INLINE void operator()(const Line<8>& d, const Put& put) const {
    using simd::madd;
    put(0, madd(d[2] - d[4], ends, d[6] - d[0]));
    simd::unroll<3>([&](int pair) {
      const auto evaluate = [&](int first) __attribute__((always_inline)) {
        const auto upper = madd(d[first + 2], sums[pair], d[first + 4]);
        return pair == 0 ? upper + d[first] : madd(d[first], pair == 1 ? quarter : four, upper);
      };
      const auto even = evaluate(2);
      auto odd = evaluate(1);
      if (pair > 0) odd = pair == 1 ? odd + odd : odd * half;
      put(2 * pair + 1, even + odd);
      put(2 * pair + 2, even - odd);
    });
    put(7, madd(d[3] - d[5], ends, d[7] - d[1]));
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

template <int Outputs>
struct OutputTransform<8, Outputs> {
  simd::F32 four = factor(4);
  simd::F32 quarter = factor(0.25F);
  simd::F32 half = factor(0.5F);

  // Output i takes each pair by its power i: the sums if that is even, and else the differences.
  KESTREL_INLINE Line<Outputs> operator()(const Line<8>& m) const {
    Line<Outputs> y;
    simd::unroll<2>([&](int is_odd) {
      const auto pair = [&](int i) { return is_odd ? m[i] - m[i + 1] : m[i] + m[i + 1]; };
      const auto unit = pair(1);
      auto outer = is_odd ? pair(3) + pair(3) : pair(3);
      auto inner = is_odd ? pair(5) * half : pair(5);
      y[is_odd] = unit + outer + inner;
      simd::unroll<Outputs / 2 - 1>([&](int i) {
        y[2 * i + 2 + is_odd] = simd::madd(inner, quarter, simd::madd(outer, four, unit));
        outer *= four;
        inner *= quarter;
      });
    });
    y[0] += m[0];
    y[Outputs - 1] += m[7];
    return y;
  }
};

// What tap number `tap` of a filter of `size` adds at point number `point`.
float filter_factor(int points, int size, int point, int tap);

}  // namespace kestrel::winograd
