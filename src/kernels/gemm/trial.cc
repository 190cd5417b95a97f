#include "kernels/gemm/trial.h"

#include "kernels/gemm/tiles.h"
#include "kernels/tile_width.h"

namespace kestrel::gemm {
namespace {

constexpr double kShortestMilliseconds = 0.4;
// Some hosts stop their clock while code runs.
constexpr int kMostSamples = 1000;
constexpr double kClearLead = 1.08;

// Samples a millisecond, or 0. It counts from one tick to another, since a tick may take 1 ms.
double rate_of(FunctionRef<double()> milliseconds, FunctionRef<void()> sample) {
  const double before = milliseconds();
  double start = before;
  for (int i = 0, counted = 0; i < kMostSamples; ++i) {
    sample();
    const double now = milliseconds();
    if (start == before) {
      start = now;
      continue;
    }
    ++counted;
    if (now - start >= kShortestMilliseconds) return counted / (now - start);
  }
  return 0;
}

}  // namespace

void multiply_sample() {
  constexpr int kRows = 24;
  constexpr int kDepth = 96;
  constexpr int kColumns = 48;
  alignas(64) static std::array<float, size_t{kDepth} * kColumns> zeros;
  alignas(64) static std::array<float, size_t{kRows} * kColumns> sums;
  const Panels panels(kDepth, kColumns);
  const Segment segment{kDepth, 0, 0, false};
  RowLoops rows;
  rows.add(kRows, {kDepth, 1});
  multiply_rows({{&segment, 1}, 0, {zeros.data(), panels}, {0, panels.count()}, {}, sums.data()},
                zeros.data(), 0, rows, {0, kRows});
}

void TileTrials::force(std::optional<bool> wide) {
  forced_ = wide;
  choose();
}

void TileTrials::run_if_due(FunctionRef<double()> milliseconds, FunctionRef<void()> sample) {
  if (forced_.has_value() || trials_ == kMostTrials || !has_multiplied.exchange(false)) return;
  const double now = milliseconds();
  if (due_ && now < *due_) return;
  if (due_) {
    for (const int wide : {0, 1}) {
      tiles_are_wide = wide != 0;
      best_rates_[wide] = std::max(best_rates_[wide], rate_of(milliseconds, sample));
    }
    ++trials_;
    interval_ *= 1.5;
    choose();
  }
  due_ = now + interval_;
}

void TileTrials::choose() const {
  const auto [narrow, wide] = best_rates_;
  tiles_are_wide = forced_.value_or(narrow > 0 && wide > kClearLead * narrow);
}

}  // namespace kestrel::gemm
