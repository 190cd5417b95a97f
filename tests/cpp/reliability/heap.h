// A replacement of operator new that counts blocks, fills them with junk and fails on request.
#pragma once

#include <cstddef>
#include <cstdint>

namespace kestrel::test {

// How the heap treats the library. The tests' own allocations are only counted.
struct HeapRules {
  size_t largest_block = SIZE_MAX;
  // What a new block holds.
  uint8_t junk = 0;
  // How many allocations succeed before one fails. Negative for all.
  int grants = -1;
  // Whether those after the failed one fail too, as they do while a full heap unwinds.
  bool stays_full = false;
  // How many allocations may be asked for at all, whatever the grants. Running past it is no
  // `ran_out`.
  int64_t quota = INT64_MAX;

  // What happened.
  bool ran_out = false;
  bool refused_size = false;
  bool used_by_worker = false;
};

// Applies `rules` until it is destroyed.
class RuledHeap {
 public:
  explicit RuledHeap(HeapRules& rules);
  RuledHeap(const RuledHeap&) = delete;
  RuledHeap& operator=(const RuledHeap&) = delete;
  ~RuledHeap();
};

// The blocks that this thread has allocated, less those that it has freed.
int live_blocks();

// Measures how far the bytes that this thread holds rise above what they were.
class PeakGauge {
 public:
  PeakGauge();
  [[nodiscard]] int64_t peak_bytes() const;

 private:
  int64_t start_;
};

}  // namespace kestrel::test
