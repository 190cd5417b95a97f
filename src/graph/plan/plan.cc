#include "graph/plan/plan.h"

#include <emscripten/emscripten.h>
#include <sanitizer/asan_interface.h>

#include "runtime/workers.h"

namespace kestrel {
namespace {

// What a step counts for in a slice, beside the work that its loops report.
constexpr int kCyclesPerStep = 1000;

}  // namespace

void Stopwatch::start() {
  workers::widest_job();
  latest = emscripten_get_now();
}

void Stopwatch::lap() {
  const double now = emscripten_get_now();
  laps.push_back({now - std::exchange(latest, now), workers::widest_job()});
}

bool Plan::run(const Memory& memory, Cursor& at) const noexcept {
  for (bool is_due = false; at.step < std::ssize(steps) && !is_due;) {
    if (!run_step(steps[at.step], memory, at.bookmark) || workers::task_was_lost()) return false;
    at = {at.step + 1, {}};
    is_due = pace::is_due_after(kCyclesPerStep);
  }
  return at.step == std::ssize(steps);
}

// AddressSanitizer is told which parts of the arena a step may touch.
bool Plan::run_step(const Step& step, const Memory& memory, pace::Bookmark& bookmark) const {
  const int count = step.input_count + step.result_count + 1;
  const std::span numbers(&operands[step.first_operand], count);
  void** const pointers = reinterpret_cast<void**>(memory.arena);
  ASAN_UNPOISON_MEMORY_REGION(pointers, count * sizeof(void*));
  for (int i = 0; i < count; ++i) {
    const auto& [home, place, bytes] = slots[numbers[i]];
    pointers[i] = home == Slot::Home::kArena    ? memory.arena + place
                  : home == Slot::Home::kInput  ? const_cast<void*>(memory.inputs[place])
                  : home == Slot::Home::kOutput ? memory.outputs[place]
                                                : nullptr;
    if (home == Slot::Home::kArena)
      ASAN_UNPOISON_MEMORY_REGION(pointers[i], bytes + Buffer::kSlack);
  }
  const Operands io{{pointers, pointers + step.input_count},
                    {pointers + step.input_count, pointers + count - 1},
                    static_cast<std::byte*>(pointers[count - 1]),
                    &memory.faults[std::min<size_t>(step.check, memory.faults.size() - 1)]};
  bool has_ended = false;
  if (step.callee) {
    // The scratch holds the callee's cursor, and then its arena.
    auto& inner = *reinterpret_cast<Cursor*>(io.scratch);
    if (std::exchange(bookmark.progress, 1) == 0) inner = {};
    std::byte* const arena = io.scratch + Buffer::footprint(sizeof(Cursor));
    ASAN_POISON_MEMORY_REGION(arena, step.callee->arena_bytes);
    has_ended =
        step.callee->run({io.inputs, io.results, arena, {io.fault, 1}, memory.stopwatch}, inner);
  } else {
    has_ended = pace::resume(bookmark, [&] { step.kernel->run(io); });
    if (memory.stopwatch != nullptr && !workers::task_was_lost()) memory.stopwatch->lap();
  }
#if __has_feature(address_sanitizer)
  for (int i = 0; i < count; ++i) {
    const Slot& slot = slots[numbers[i]];
    if (slot.home == Slot::Home::kArena)
      ASAN_POISON_MEMORY_REGION(pointers[i], slot.bytes + Buffer::kSlack);
  }
#endif
  return has_ended;
}

}  // namespace kestrel
