// The inner loops of pooling and dilation: each output folds a grid of taps, lane by lane.
#pragma once

#include <limits>

#include "kernels/simd.h"
#include "kernels/window/walk.h"

namespace kestrel {

// The identity of a maximum.
template <class T>
inline constexpr T kLowest =
    std::numeric_limits<T>::has_infinity ? -std::numeric_limits<T>::infinity()
                                         : std::numeric_limits<T>::min();

// int32 wraps, as it does in Add.
KESTREL_INLINE simd::F32 lane_sum(simd::F32 a, simd::F32 b) { return a + b; }
KESTREL_INLINE simd::I32 lane_sum(simd::I32 a, simd::I32 b) {
  using namespace simd;
  return as<I32>(as<U32>(a) + as<U32>(b));
}

enum class Fold : uint8_t {
  kMax,
  kMean,    // float32 only
  kDilate,  // the maximum of tap + filter
};

// The most consecutive elements that a sweep folds at once.
inline constexpr int kSweepWidth = 32;

// Whether every vector of a run finds the same channels in its lanes.
constexpr bool repeats_in_vector(int channels) { return 4 % channels == 0; }

// A filter holds this many elements for each tap: its channels, over and over.
constexpr int filter_pitch(int channels) {
  return repeats_in_vector(channels) ? 4 : channels + kSweepWidth;
}

// `runs` runs of `length` outputs, a multiple of `channels`. They follow each other in `out`, and
// are `run_stride` apart in `in`.
template <class T>
struct Sweep {
  const T* in;  // the first tap of the first output
  T* out;
  int length = 0;
  int runs = 1;
  int run_stride = 0;
  TapLoop outer{};
  TapLoop inner{};

  float divisor = 1;  // for kMean

  // For kDilate.
  const T* filter = nullptr;  // the first tap's
  int filter_outer_stride = 0;
  int channels = 1;
};

template <Fold kFold, class T>
void sweep(const Sweep<T>& sweep);

}  // namespace kestrel
