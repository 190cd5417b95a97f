#include "kernels/window/sweep.h"

#include <algorithm>

namespace kestrel {
namespace {

using namespace simd;

// Folds `Runs` by `Vectors` vectors, from element `at` of run `run` on.
template <Fold kFold, int Runs, int Vectors, bool kOneFilterVector, class T>
KESTREL_INLINE void fold_tile(const Sweep<T>& s, int run, int at) {
  std::array<Vector<T>, Runs * Vectors> results;
  results.fill(splat(kFold == Fold::kMean ? T{0} : kLowest<T>));
  const int run_bytes = s.run_stride * 4;
  const int tap_bytes = s.inner.stride * 4;
  const int pitch = filter_pitch(s.channels);
  const T* row = s.in + run * s.run_stride + at;
  const T* filter_row = s.filter;
  if constexpr (kFold == Fold::kDilate && !kOneFilterVector) filter_row += at % s.channels;

  for (int i = s.outer.count; i > 0; --i) {
    const T* tap = row;
    const T* filter = filter_row;
    for (int j = s.inner.count; j > 0; --j) {
      std::array<Vector<T>, Vectors> weights;
      const T* from = tap;
      pin(filter);
      unroll<Runs>([&](int r) {
        pin(from);
        unroll<Vectors>([&](int v) {
          Vector<T> value = load(from + 4 * v);
          if constexpr (kFold == Fold::kDilate) {
            if (r == 0) weights[v] = kOneFilterVector && v > 0 ? weights[0] : load(filter + 4 * v);
            value = lane_sum(value, weights[v]);
          }
          Vector<T>& result = results[r * Vectors + v];
          pin(result = kFold == Fold::kMean ? result + value : max(result, value));
        });
        from = offset_bytes(from, run_bytes);
      });
      tap = offset_bytes(tap, tap_bytes);
      if constexpr (kFold == Fold::kDilate) filter += pitch;
    }
    row += s.outer.stride;
    if constexpr (kFold == Fold::kDilate) filter_row += s.filter_outer_stride;
  }

  T* to = s.out + run * s.length + at;
  unroll<Runs>([&](int r) {
    pin(to);
    unroll<Vectors>([&](int v) {
      Vector<T> result = results[r * Vectors + v];
      if constexpr (kFold == Fold::kMean) result /= s.divisor;
      store_lanes(to + 4 * v, result, Vectors > 1 ? 4 : std::min(s.length, 4));
    });
    to += s.length;
  });
}

// Covers the sweep with tiles. The last tile each way moves back to end at the edge, and so
// computes some outputs again.
template <Fold kFold, int Runs, int Vectors, bool kOneFilterVector = false, class T>
[[gnu::noinline]] void fold_tiles(const Sweep<T>& sweep) {
  const Sweep<T> s = sweep;
  const int last = std::max(0, s.length - 4 * Vectors);
  for (int run = 0; run < s.runs; run += Runs) {
    for (int at = 0; at < s.length; at += 4 * Vectors) {
      fold_tile<kFold, Runs, Vectors, kOneFilterVector>(s, std::min(run, s.runs - Runs),
                                                        std::min(at, last));
    }
  }
}

// The rounding error of a float sum grows with its terms. This many keep it below 4e-6.
constexpr int kMostFloatTerms = 128;

// The mean of more taps than that: runs of them are summed as floats, and the runs as doubles.
template <int Vectors>
[[gnu::noinline]] void fold_long_means(const Sweep<float>& s) {
  // The longer loop goes inside.
  const auto [outer, inner] = std::minmax(
      s.outer, s.inner, [](const TapLoop& a, const TapLoop& b) { return a.count < b.count; });
  const int last = std::max(0, s.length - 4 * Vectors);
  for (int run = 0; run < s.runs; ++run) {
    for (int next = 0; next < s.length; next += 4 * Vectors) {
      const int at = std::min(next, last);
      std::array<F64x4, Vectors> totals{};
      for (int i = 0; i < outer.count; ++i) {
        const float* tap = s.in + run * s.run_stride + i * outer.stride + at;
        for (int left = inner.count; left > 0; left -= kMostFloatTerms) {
          std::array<F32, Vectors> sums{};
          for (int j = std::min(left, kMostFloatTerms); j > 0; --j, tap += inner.stride) {
            unroll<Vectors>([&](int v) { pin(sums[v] += load(tap + 4 * v)); });
          }
          unroll<Vectors>([&](int v) { totals[v] += __builtin_convertvector(sums[v], F64x4); });
        }
      }
      unroll<Vectors>([&](int v) {
        store_lanes(s.out + run * s.length + at + 4 * v,
                    __builtin_convertvector(totals[v], F32) / s.divisor, std::min(s.length, 4));
      });
    }
  }
}

}  // namespace

template <Fold kFold, class T>
void sweep(const Sweep<T>& s) {
  if constexpr (kFold == Fold::kMean) {
    if (s.outer.count * s.inner.count > kMostFloatTerms) {
      return s.length >= 16 ? fold_long_means<4>(s) : fold_long_means<1>(s);
    }
  }
  constexpr int kWide = kSweepWidth / 4;
  const bool fills_wide_tiles = s.length % kSweepWidth == 0 || s.length > 4 * kSweepWidth;
  if (s.runs >= 4 && !fills_wide_tiles) {
    return s.length >= 8 ? fold_tiles<kFold, 4, 2>(s) : fold_tiles<kFold, 4, 1>(s);
  }
  if (s.length < kSweepWidth) return fold_tiles<kFold, 1, 1>(s);
  if constexpr (kFold == Fold::kDilate) {
    if (repeats_in_vector(s.channels)) return fold_tiles<kFold, 1, kWide, true>(s);
  }
  fold_tiles<kFold, 1, kWide>(s);
}

template void sweep<Fold::kMax>(const Sweep<float>&);
template void sweep<Fold::kMax>(const Sweep<int32_t>&);
template void sweep<Fold::kMean>(const Sweep<float>&);
template void sweep<Fold::kDilate>(const Sweep<float>&);
template void sweep<Fold::kDilate>(const Sweep<int32_t>&);

}  // namespace kestrel
