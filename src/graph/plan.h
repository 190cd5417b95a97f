// Prepared steps over numbered slots. A plan is built, placed and given memory, in that order. It
// can then run any number of times, on one thread at a time, for as long as thread_count() does not
// grow.
#pragma once

#include <span>
#include <vector>

#include "kernels/kernel.h"
#include "runtime/pace.h"

namespace kestrel {

class Plan {
 public:
  // Where a run goes on.
  struct Cursor {
    int step = 0;
    pace::Bookmark bookmark;
  };

  // A slot whose memory belongs to someone else, and is lent before bind().
  int borrow();
  void lend(int slot, const void* data) {
    slots_[slot].data = static_cast<std::byte*>(const_cast<void*>(data));
  }
  // A slot in the arena, which it shares with slots that are live at other times.
  int add_slot(int64_t bytes);
  // Gives a slot of the arena a buffer of its own instead, which can be taken after a run.
  void keep(int slot) {
    if (slots_[slot].home == Home::kArena) slots_[slot].home = Home::kBuffer;
  }
  // Makes a slot of the arena a borrowed one instead.
  void give_away(int slot) { slots_[slot].home = Home::kBorrowed; }

  // `result` may also be one of `inputs`, if the kernel can work in place.
  void add_step(KernelPtr kernel, std::span<const int> inputs, int result);

  // Finds the slots and each step's scratch their places in the arena, by liveness.
  void place();
  // What the kernels hold, and once placed, what allocate() asks for.
  [[nodiscard]] int64_t bytes() const { return bytes_; }
  [[nodiscard]] int64_t arena_bytes() const { return arena_bytes_; }

  // A plan gets its memory from one of these. The second allocates nothing, and can be repeated.
  void allocate();
  void bind(std::byte* arena);

  // Returns whether it came to the end. If not, a pause was due or a worker has trapped.
  [[nodiscard]] bool run(Cursor& at) const noexcept;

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
