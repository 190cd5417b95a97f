// The one plan that may be under way between calls of the ABI. The calling thread advances it in
// slices, or another thread leads it. Only one thread plans or runs at a time: the one whose turn
// it is. The leading thread touches nothing but the plan's own memory, so the caller needs no turn
// to record, upload or release.
#pragma once

#include <atomic>
#include <memory>

#include "graph/evaluation.h"

namespace kestrel {

// The pending values that some others need, with those themselves.
struct Survey {
  explicit Survey(std::span<Value* const> goals);

  std::vector<Value*> values;  // without the running ones
  int64_t cycles = 0;
  bool meets_flight = false;
};

class Flight {
 public:
  // The calling thread's turn. It waits until a leading thread has paused, and may nest.
  class Turn {
   public:
    explicit Turn(Flight& flight);
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn();

   private:
    Flight& flight_;
    bool is_outermost_;
  };

  // ---- For the calling thread ----

  [[nodiscard]] bool is_open() const { return evaluation_ != nullptr; }
  // Whether land() would have no work left.
  [[nodiscard]] bool has_arrived() const { return has_arrived_; }
  // Whether nobody can ask for its goal any more.
  [[nodiscard]] bool is_deserted() const { return is_open() && !members_.front()->has_handles(); }

  // Plans the survey of one goal, which meets no flight. Fails as an Evaluation does.
  void start(const Survey& survey, int64_t room);
  void advance(double milliseconds);
  // Finishes the plan, if there is one, and stores its results.
  void land() noexcept;

  // ---- For any one other thread ----

  // Works until the plan has arrived or the caller wants its turn. Returns false if this thread
  // cannot see all of the heap.
  bool lead();
  // After lead() has trapped.
  void abandon_lead();

 private:
  enum class Holder : uint8_t { kNobody, kCaller, kLeader };

  std::unique_ptr<Evaluation> evaluation_;
  // The pending values that the plan covers, the goal first.
  std::vector<ValueRef> members_;
  size_t heap_pages_ = 0;
  std::atomic<bool> has_arrived_ = false;
  std::atomic<Holder> turn_ = Holder::kNobody;
  std::atomic<bool> caller_waits_ = false;
};

}  // namespace kestrel
