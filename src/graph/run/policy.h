// When work that nobody reads must run, and how much memory a plan may take.
//
// An op waits until a read needs its result. All waiting ops run by themselves once the oldest has
// seen 768 more ops (4096 if they are large), 8 reads or 4 MiB of new data. Ops that a read in
// the background is waiting for get 16384 ops or 24 MiB. A result that fusion skipped is computed
// when it is needed, or once 4 MiB more of disposed tensors are being kept.
#pragma once

#include "graph/record/meter.h"

namespace kestrel::policy {

// A waiting op and its part of a plan take about 2 KiB.
inline constexpr int kMostOps = 640;
// A large model must wait whole, or a part of it would run before its awaited read.
inline constexpr int kMostLargeOps = 4096;
inline constexpr int kLargeOpElements = 4096;
// One is too few, since a model reads shapes between ops that fuse.
inline constexpr int kMostReads = 8;
inline constexpr int64_t kMostBytes = int64_t{4} << 20;
// Beyond these, a queue of awaited reads holds the program back, as eager execution would.
inline constexpr int kMostAwaitedOps = 16384;
inline constexpr int64_t kMostAwaitedBytes = int64_t{24} << 20;
// The runs of a model file are a server's requests. Each that waits holds little but its inputs.
inline constexpr int kPatienceWithModels = 20;
// Half of what deferral may add. The rest is for the graph, the kept plans and gaps in the heap.
inline constexpr int64_t kSpareBytes = int64_t{32} << 20;

// Data that is older than the op does not count: eager execution held it too. So running the
// waiting ops, and disposing of their large results, does not make the next ops overdue.
inline bool is_overdue(const Progress& now, const Progress& recorded) {
  const int64_t ops = now.ops - recorded.ops;
  const bool are_large = now.elements - recorded.elements >= ops * kLargeOpElements;
  return ops >= (are_large ? kMostLargeOps : kMostOps) ||
         now.reads - recorded.reads >= kMostReads ||
         now.data_bytes - recorded.data_bytes > kMostBytes;
}

inline bool is_overdue_though_awaited(const Progress& now, const Progress& recorded,
                                      bool has_models = false) {
  const int64_t factor = has_models ? kPatienceWithModels : 1;
  return now.ops - recorded.ops >= factor * kMostAwaitedOps ||
         now.data_bytes - recorded.data_bytes > factor * kMostAwaitedBytes;
}

inline bool retains_too_much(const Meter& meter) {
  return meter.retained - meter.least_retained > kMostBytes;
}

// What a plan may allocate, so that the total stays within twice the peak of eager execution.
inline int64_t room(const Meter& meter) { return 2 * meter.most_live + kSpareBytes - meter.stored; }

// What compiled functions may keep of the values that depend on no argument, beside that many bytes
// of weights.
inline int64_t room_for_invariants(int64_t weights) { return (int64_t{16} << 20) + weights / 2; }

}  // namespace kestrel::policy
