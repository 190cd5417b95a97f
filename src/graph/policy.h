// When work that nobody reads must run, and how much memory a plan may take.
//
// An op waits until a read needs its result. All waiting ops run by themselves once the oldest has
// seen 768 more ops (4096 if they are large), 8 reads or 4 MiB of new data. Ops that a read in
// the background is waiting for get 16384 ops or 24 MiB. A result that fusion skipped is computed
// when it is needed, or once 4 MiB more of disposed tensors are being kept.
#pragma once

#include <algorithm>
#include <cstdint>

namespace kestrel {

// How far a program has come.
struct Progress {
  int64_t ops = 0;
  int64_t elements = 0;  // of their results
  int64_t reads = 0;
  int64_t data_bytes = 0;  // uploaded or computed
};

struct ByteTotals {
  int64_t live = 0;      // of the values that have a handle: all that eager execution would hold
  int64_t stored = 0;    // of the values that have elements
  int64_t retained = 0;  // of the stored values that have no handle
};

class DeferralPolicy {
 public:
  // A waiting op and its part of a plan take about 2 KiB.
  static constexpr int kMostOps = 768;
  // A large model must wait whole, or a part of it would run before its awaited read.
  static constexpr int kMostLargeOps = 4096;
  static constexpr int kLargeOpElements = 4096;
  // One is too few, since a model reads shapes and indices between ops that fuse.
  static constexpr int kMostReads = 8;
  static constexpr int64_t kMostBytes = int64_t{4} << 20;
  // Beyond these, a queue of awaited reads holds the program back, as eager execution would.
  static constexpr int kMostAwaitedOps = 16384;
  static constexpr int64_t kMostAwaitedBytes = int64_t{24} << 20;
  // Half of what deferral may add. The rest is for the graph itself and for gaps in the heap.
  static constexpr int64_t kSpareBytes = int64_t{32} << 20;

  // Returns when the op was recorded. No two ops get the same `ops`.
  Progress count_op(int elements) {
    ++now_.ops;
    now_.elements += elements;
    return now_;
  }
  void count_read() { ++now_.reads; }
  void count_data(int64_t bytes) { now_.data_bytes += bytes; }

  // To be told of each change of a handle.
  void observe(const ByteTotals& totals) {
    most_live_ = std::max(most_live_, totals.live);
    least_retained_ = std::min(least_retained_, totals.retained);
  }

  // Data that is older than the op does not count: eager execution held it too. So running the
  // waiting ops, and disposing of their large results, does not make the next ops overdue.
  [[nodiscard]] bool is_overdue(const Progress& recorded) const {
    const int64_t ops = now_.ops - recorded.ops;
    const bool are_large = now_.elements - recorded.elements >= ops * kLargeOpElements;
    return ops >= (are_large ? kMostLargeOps : kMostOps) ||
           now_.reads - recorded.reads >= kMostReads ||
           now_.data_bytes - recorded.data_bytes > kMostBytes;
  }
  [[nodiscard]] bool is_overdue_though_awaited(const Progress& recorded) const {
    return now_.ops - recorded.ops >= kMostAwaitedOps ||
           now_.data_bytes - recorded.data_bytes > kMostAwaitedBytes;
  }

  [[nodiscard]] bool retains_too_much(const ByteTotals& totals) const {
    return totals.retained - least_retained_ > kMostBytes;
  }
  // What is retained now cannot be helped.
  void accept_retained(const ByteTotals& totals) { least_retained_ = totals.retained; }

  // What a plan may allocate, so that the total stays within twice the peak of eager execution.
  [[nodiscard]] int64_t room(const ByteTotals& totals) const {
    return 2 * most_live_ + kSpareBytes - totals.stored;
  }
  // For an op that stands for many, which would have had `bytes` alive at once.
  void count_peak(int64_t bytes) { most_live_ = std::max(most_live_, bytes); }
  // No op waits, so earlier peaks justify nothing.
  void forget_peak(const ByteTotals& totals) { most_live_ = totals.live; }

 private:
  Progress now_;
  int64_t most_live_ = 0;
  int64_t least_retained_ = 0;
};

}  // namespace kestrel
