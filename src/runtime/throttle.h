// Decides how many threads are worth using. Where threads outnumber free cores, the system stops
// workers in the middle of their tasks, and the caller waits for them. The throttle halves the
// number of threads when that waiting adds up, and tries more again after a pause that grows with
// each failure. Times are in milliseconds.
#pragma once

#include <climits>

namespace kestrel {

class Throttle {
 public:
  // The most threads for a job that starts at `now`.
  int limit(double now);

  // Reports a job that ended at `now`. The caller worked for `busy`, and for `stall` the threads
  // were not running side by side.
  void record(int threads, double now, double busy, double stall);

 private:
  static constexpr double kShortestPause = 16;

  int limit_ = INT_MAX;
  // The most threads that a job has stalled on, since the limit was last lifted.
  int crowd_ = 0;
  // Stalls, less a share of the working time.
  double waste_ = 0;
  double pause_ = kShortestPause;
  double changed_at_ = 0;
};

}  // namespace kestrel
