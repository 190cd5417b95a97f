// Chooses between narrow and wide tiles by timing both. Nothing else tells a program how many
// registers it has, or whether the engine joins vectors.
#pragma once

#include <array>
#include <atomic>
#include <optional>

#include "runtime/function_ref.h"

namespace kestrel::gemm {

// Set by each product that is large enough for the choice to matter.
inline std::atomic<bool> has_multiplied = false;

// A small product, with the tiles that are chosen.
void multiply_sample();

// An engine optimises a function only some time after it has run for a while. So trials recur, at
// growing intervals, and each kind of tile is judged by the best that it has ever done.
class TileTrials {
 public:
  static constexpr int kMostTrials = 16;

  // Empty leaves the choice to the trials.
  void force(std::optional<bool> wide);

  // For the start of a read. The first to follow a product only starts the clock.
  void run_if_due(FunctionRef<double()> milliseconds, FunctionRef<void()> sample);

 private:
  void choose() const;

  std::optional<bool> forced_;
  int trials_ = 0;
  std::optional<double> due_;
  double interval_ = 20;
  std::array<double, 2> best_rates_{};  // narrow, then wide
};

}  // namespace kestrel::gemm
