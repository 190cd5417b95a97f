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
  void keep(Entry entry);
  void remove(size_t index);

  // The most recently used comes last.
  std::vector<std::unique_ptr<Entry>> entries_;
  int64_t bytes_ = 0;
  int64_t misses_ = 0;
  // The checksums of the latest plans that were not kept.
  std::array<uint32_t, 64> seen_{};
  size_t next_seen_ = 0;
};

}  // namespace kestrel
