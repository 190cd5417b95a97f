// Counts what a program has done, and the memory that its values take.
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

struct Meter {
  // Returns when the op was recorded. No two ops get the same `ops`.
  Progress count_op(int elements) {
    ++now.ops;
    now.elements += elements;
    return now;
  }

  // To be told of each change of a handle.
  void note_extremes() {
    most_live = std::max(most_live, live);
    least_retained = std::min(least_retained, retained);
  }

  Progress now{};

  // In bytes.
  int64_t live = 0;      // of the values that have a handle: all that eager execution would hold
  int64_t stored = 0;    // of the values that have elements
  int64_t retained = 0;  // of the stored values that have no handle
  // Since whoever decides what runs last reset them.
  int64_t most_live = 0;
  int64_t least_retained = 0;
};

}  // namespace kestrel
