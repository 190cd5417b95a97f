#include "runtime/throttle.h"

#include <algorithm>

namespace kestrel {
namespace {

// About one time slice of a scheduler. One interruption alone changes nothing.
constexpr double kMostWaste = 4;
constexpr double kLongestStall = 3;
constexpr double kToleratedShare = 0.125;
// An attempt that fails costs a few time slices, which is about 1% of this.
constexpr double kLongestPause = 1024;

}  // namespace

int Throttle::limit(double now) {
  if (limit_ != INT_MAX && now - changed_at_ >= pause_) {
    limit_ = 2 * limit_ < crowd_ ? 2 * limit_ : INT_MAX;
    if (limit_ == INT_MAX) crowd_ = 0;
    changed_at_ = now;
  }
  return limit_;
}

void Throttle::record(int threads, double now, double busy, double stall) {
  waste_ = std::max(0.0, waste_ + std::min(stall, kLongestStall) - kToleratedShare * busy);
  if (waste_ < kMostWaste) return;
  const bool failed_soon = now - changed_at_ < kLongestPause / 4;
  pause_ = failed_soon ? std::min(2 * pause_, kLongestPause) : kShortestPause;
  crowd_ = std::max(crowd_, threads);
  limit_ = threads / 2;
  waste_ = 0;
  changed_at_ = now;
}

}  // namespace kestrel
