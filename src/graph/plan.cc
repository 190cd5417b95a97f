#include "graph/plan.h"

#include <sanitizer/asan_interface.h>

#include "graph/arena.h"
#include "runtime/workers.h"

namespace kestrel {
namespace {

constexpr int kNoSlot = -1;
// What a step counts for in a slice. The loops of a resumable kernel report their own work, and
// another kernel may have taken any time.
constexpr int kResumableCycles = 1000;
constexpr int kOtherCycles = 50'000;

}  // namespace

int Plan::borrow() {
  slots_.push_back({.home = Home::kBorrowed});
  return static_cast<int>(slots_.size()) - 1;
}

int Plan::add_slot(int64_t bytes) {
  slots_.push_back({.home = Home::kArena, .bytes = bytes});
  return static_cast<int>(slots_.size()) - 1;
}

template <class Visit>
void Plan::for_each_slot(const Step& step, const Visit& visit) const {
  visit(step.result);
  if (step.scratch != kNoSlot) visit(step.scratch);
  for (int i = 0; i < step.input_count; ++i) visit(inputs_[step.first_input + i]);
}

void Plan::add_step(KernelPtr kernel, std::span<const int> inputs, int result) {
  const int scratch = kernel->scratch.bytes > 0 ? add_slot(kernel->scratch.bytes) : kNoSlot;
  bytes_ += kernel->table_bytes;
  steps_.push_back({std::move(kernel), static_cast<int>(inputs_.size()),
                    static_cast<int>(inputs.size()), result, scratch});
  inputs_.insert(inputs_.end(), inputs.begin(), inputs.end());
  for_each_slot(steps_.back(), [&](int slot) { slots_[slot].last_step = step_count(); });
}

void Plan::place() {
  ArenaLayout arena;
  int number = 0;
  for (const Step& step : steps_) {
    ++number;
    for_each_slot(step, [&](int index) {
      Slot& slot = slots_[index];
      if (slot.home != Home::kArena || slot.offset >= 0) return;
      slot.offset = arena.take(Buffer::footprint(slot.bytes));
    });
    for_each_slot(step, [&](int index) {
      Slot& slot = slots_[index];
      if (slot.home != Home::kArena || slot.last_step != number) return;
      arena.give_back(slot.offset, Buffer::footprint(slot.bytes));
      slot.last_step = 0;
    });
  }
  pointers_.resize(inputs_.size());
  arena_bytes_ = arena.bytes();
  bytes_ += arena_bytes_;
  for (const Slot& slot : slots_) bytes_ += slot.home == Home::kBuffer ? slot.bytes : 0;
}

void Plan::allocate() {
  // The arena comes last, so that it leaves no hole below the results when it is freed.
  for (Slot& slot : slots_) {
    if (slot.home != Home::kBuffer) continue;
    slot.buffer = Buffer(slot.bytes);
    slot.data = slot.buffer.as<std::byte>();
  }
  if (arena_bytes_ > 0) {
    arena_ = Buffer(arena_bytes_);
    ASAN_POISON_MEMORY_REGION(arena_.as(), arena_bytes_);
  }
  bind(arena_.as<std::byte>());
}

void Plan::bind(std::byte* arena) {
  for (Slot& slot : slots_) {
    if (slot.home == Home::kArena) slot.data = arena + slot.offset;
  }
  for (size_t i = 0; i < inputs_.size(); ++i) pointers_[i] = slots_[inputs_[i]].data;
}

// AddressSanitizer is told which parts of the arena a step may touch.
bool Plan::run(Cursor& at) const noexcept {
  for (bool is_due = false; at.step < step_count() && !is_due;) {
    const Step& step = steps_[at.step];
    for_each_slot(step, [&](int index) {
      const Slot& slot = slots_[index];
      if (slot.home != Home::kArena) return;
      ASAN_UNPOISON_MEMORY_REGION(slot.data, slot.bytes + Buffer::kSlack);
    });
    const auto run_kernel = [&] {
      step.kernel->run({std::span(pointers_).subspan(step.first_input, step.input_count),
                        slots_[step.result].data,
                        step.scratch != kNoSlot ? slots_[step.scratch].data : nullptr});
    };
    const bool has_ended =
        step.kernel->is_resumable ? pace::resume(at.bookmark, run_kernel) : (run_kernel(), true);
    for_each_slot(step, [&](int index) {
      const Slot& slot = slots_[index];
      if (slot.home != Home::kArena) return;
      ASAN_POISON_MEMORY_REGION(slot.data, slot.bytes + Buffer::kSlack);
    });
    if (!has_ended || workers::task_was_lost()) return false;
    at = {at.step + 1, {}};
    is_due = pace::is_due_after(step.kernel->is_resumable ? kResumableCycles : kOtherCycles);
  }
  return at.step == step_count();
}

}  // namespace kestrel
