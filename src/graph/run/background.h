// The one run that may be under way between calls of the ABI. The calling thread advances it in
// slices, or another thread leads it. Only one thread plans or runs at a time: the one whose turn
// it is. The leader touches nothing but the run's own memory, so the caller needs no turn to
// record, upload or release.
#pragma once

#include <atomic>
#include <memory>

#include "graph/run/execution.h"

namespace kestrel {

class BackgroundRun {
 public:
  // The calling thread's turn. It waits until the leader has paused, and may nest.
  class Turn {
   public:
    explicit Turn(BackgroundRun& run);
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn();

   private:
    BackgroundRun& run_;
    bool is_outermost_;
  };

  // ---- For the calling thread ----

  [[nodiscard]] bool is_open() const { return work_ != nullptr; }
  // Whether finish() would have no work left.
  [[nodiscard]] bool is_done() const { return is_done_; }
  // Whether nobody can ask for its goal any more.
  [[nodiscard]] bool is_abandoned() const { return is_open() && !work_->goal->has_handles(); }

  // `plan` is one for `graph`, which leads to `goal`. Fails as an Execution does.
  void start(Value& goal, const Subgraph& graph, PlanRef plan);
  void advance(double milliseconds);
  // Runs the rest, if a run is open, and stores its results.
  void finish() noexcept;

  // ---- For any one other thread ----

  // Works until the run is done or the caller wants its turn. Returns false if this thread cannot
  // see all of the heap.
  bool lead();
  // After lead() has trapped.
  void abandon_lead();

 private:
  enum class Holder : uint8_t { kNobody, kCaller, kLeader };

  struct Work {
    Work(Value& goal, Subgraph covered, PlanRef plan);

    Value* goal;
    Subgraph graph;
    // All its values, which stay alive whatever the caller releases.
    std::vector<ValueRef> values;
    Execution execution;
  };

  std::unique_ptr<Work> work_;
  size_t heap_pages_ = 0;
  std::atomic<bool> is_done_ = false;
  std::atomic<Holder> turn_ = Holder::kNobody;
  std::atomic<bool> caller_waits_ = false;
};

}  // namespace kestrel
