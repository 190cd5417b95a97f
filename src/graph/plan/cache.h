// The one cache of plans, in which they are found by the structure of the work.
#pragma once

#include "graph/plan/plan.h"

namespace kestrel {

class PlanCache {
 public:
  static constexpr int64_t kMostBytes = int64_t{24} << 20;
  static constexpr int kMostPlans = 256;

  // Null if a new plan's tables alone would take more than `room` bytes. Work that comes only once
  // must not drive the other plans out, so a plan is kept the second time that it is built, unless
  // it is of a body.
  PlanRef plan_for(const Request& request, int64_t room);

  // Drops the plans that were made for the body with that serial, or that call it, unless they are
  // in use.
  void forget(uint64_t body);
  // Returns whether it held any.
  bool clear();

  // Whether it should be cleared before the heap grows, which any allocation may then do. Plans
  // that come and go leave ever more gaps, and the heap never shrinks. So a cache that has been
  // full in a heap of this size has had its room. Half of it is spared, or a few plans could drive
  // each other out for ever.
  [[nodiscard]] bool crowds_heap() const {
    return pages_when_full_ == __builtin_wasm_memory_size(0) &&
           (bytes_ > kMostBytes / 2 || std::ssize(entries_) > kMostPlans / 2);
  }

  [[nodiscard]] int64_t bytes() const { return bytes_; }
  // How many plans it has ever had to build.
  [[nodiscard]] int64_t misses() const { return misses_; }

 private:
  struct Entry {
    Key key;
    uint32_t checksum;
    PlanRef plan;
    std::vector<uint64_t> bodies;
    uint64_t serial;

    [[nodiscard]] int64_t bytes() const { return key.bytes() + plan->own_bytes; }
  };

  PlanRef plan_for_call(Node& call);
  PlanRef use(size_t index);
  void keep(std::unique_ptr<Entry> entry);
  void remove(size_t index);

  // The most recently used comes last.
  std::vector<std::unique_ptr<Entry>> entries_;
  int64_t bytes_ = 0;
  int64_t misses_ = 0;
  size_t pages_when_full_ = 0;
  // The checksums of the latest plans that were not kept.
  std::array<uint32_t, 64> seen_{};
  size_t next_seen_ = 0;
};

}  // namespace kestrel
