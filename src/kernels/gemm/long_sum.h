// Keeps long sums accurate. A float that takes n equal terms in turn may be off by n * 2.2e-8 of
// its value, so registers take only a piece of a sum. Pieces are added in groups, and groups in
// double precision.
#pragma once

#include "kernels/simd.h"

namespace kestrel::gemm {

// In terms. Together with a group's own error, this stays below 7e-6.
inline constexpr int kLongestPiece = 256;
inline constexpr int kPiecesInGroup = 32;

// It makes no calls, which would cost the loop around it its registers.
template <int Rows, int Vectors>
class LongSum {
 public:
  using Sums = std::array<std::array<simd::F32, Vectors>, Rows>;

  // Adds a piece, and clears `sums` for the next. `pieces` counts those that came before.
  KESTREL_INLINE void add(Sums& sums, int pieces) {
    using namespace simd;
    F32* group = group_.data();
    pin(group);
    if (pieces % kPiecesInGroup != 0) {
      each(sums, [&](F32& sum, int n) { pin(sum += group[n]); });
    }
    each(sums, [&](F32& sum, int n) { group[n] = std::exchange(sum, F32{}); });
    if (pieces % kPiecesInGroup != kPiecesInGroup - 1) return;
#pragma clang loop unroll(disable)
    for (int i = 0; i < Rows * Vectors; ++i) {
      const F64x4 earlier = pieces < kPiecesInGroup ? F64x4{} : totals_[i];
      totals_[i] = earlier + __builtin_convertvector(group[kSpacing * i], F64x4);
    }
  }

  // Sets `sums` to the total of all `pieces`, of which there is at least one.
  KESTREL_INLINE void total(Sums& sums, int pieces) {
    using namespace simd;
    F32* group = group_.data();
    pin(group);
    if (pieces >= kPiecesInGroup) {
#pragma clang loop unroll(disable)
      for (int i = 0; i < Rows * Vectors; ++i) {
        F32& sum = group[kSpacing * i];
        const F32 rest = pieces % kPiecesInGroup == 0 ? F32{} : sum;
        sum = __builtin_convertvector(totals_[i] + __builtin_convertvector(rest, F64x4), F32);
      }
    }
    each(sums, [&](F32& sum, int n) { pin(sum = group[n]); });
  }

 private:
  // V8 would join neighbours of different rows, which costs more than it saves.
  static constexpr int kSpacing = Vectors == 1 ? 2 : 1;

  template <class Body>
  KESTREL_INLINE static void each(Sums& sums, const Body& body) {
    simd::unroll<Rows * Vectors>(
        [&](int n) { body(sums[n / Vectors][n % Vectors], kSpacing * n); });
  }

  std::array<simd::F32, size_t{Rows} * Vectors * kSpacing> group_;
  simd::F64x4 totals_[Rows * Vectors];  // NOLINT(modernize-avoid-c-arrays): it keeps the alignment
};

}  // namespace kestrel::gemm
