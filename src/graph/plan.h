// Prepared steps over numbered slots. A plan is built, placed and allocated, in that order. It can
// then run any number of times, on any one thread, for as long as thread_count() stays the same.
#pragma once

#include <span>
#include <vector>

#include "kernels/kernel.h"

namespace kestrel {

class Plan {
 public:
  // A slot whose memory belongs to someone else.
  int borrow(void* data);
  // A slot in the arena, which it shares with slots that are live at other times.
  int add_slot(int64_t bytes);
  // Gives a slot of the arena a buffer of its own instead, which can be taken after a run.
  void keep(int slot) {
    if (slots_[slot].home == Home::kArena) slots_[slot].home = Home::kBuffer;
  }

  // `result` may also be one of `inputs`, if the kernel can work in place.
  void add_step(KernelPtr kernel, std::span<const int> inputs, int result);

  // Finds the slots and each step's scratch their places in the arena, by liveness.
  void place();
  // What the kernels hold, and once placed, what allocate() asks for.
  [[nodiscard]] int64_t bytes() const { return bytes_; }
  void allocate();

  // Returns the number of steps that were finished. That is all of them, unless a worker trapped.
  [[nodiscard]] int run() const noexcept;

  [[nodiscard]] int step_count() const { return static_cast<int>(steps_.size()); }
  // Empty unless the slot has a buffer of its own.
  Buffer take(int slot) { return std::move(slots_[slot].buffer); }

 private:
  enum class Home : uint8_t { kBorrowed, kArena, kBuffer };

  struct Slot {
    Home home;
    int64_t bytes = 0;
    int64_t offset = -1;
    int last_step = 0;
    std::byte* data = nullptr;
    Buffer buffer{};
  };

  struct Step {
    KernelPtr kernel;
    int first_input;  // in inputs_ and pointers_
    int input_count;
    int result;
    int scratch;
  };

  template <class Visit>
  void for_each_slot(const Step& step, const Visit& visit) const;

  std::vector<Slot> slots_;
  std::vector<Step> steps_;
  std::vector<int> inputs_;
  std::vector<const void*> pointers_;
  int64_t bytes_ = 0;
  int64_t arena_bytes_ = 0;
  Buffer arena_;
};

}  // namespace kestrel
