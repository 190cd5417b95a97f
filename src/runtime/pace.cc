#include "runtime/pace.h"

#include <emscripten/emscripten.h>

namespace kestrel::pace {
namespace {

// Reading the clock costs as much as a small kernel.
constexpr int64_t kCyclesPerLook = 200'000;
// More than any machine does, so that this ends a slice only where the clock is faked or frozen.
constexpr double kCyclesPerMillisecond = 16e6;

// One run of a kernel.
struct Frame {
  Bookmark& at;
  int next_part = 0;
  bool has_paused = false;
};

// Only the thread that leads a plan writes it, and only while no job is open.
struct State {
  bool is_sliced = false;
  bool is_due = false;
  const std::atomic<bool>* interrupted = nullptr;
  double deadline = 0;
  double cycles_left = 0;
  int64_t unseen_cycles = 0;
  Frame* frame = nullptr;  // null within a part
};

constinit State state;

}  // namespace

Slice::Slice(double milliseconds) {
  state = {.is_sliced = true,
           .deadline = emscripten_get_now() + milliseconds,
           .cycles_left = milliseconds * kCyclesPerMillisecond};
}

Slice::Slice(const std::atomic<bool>& interrupted) {
  state = {.is_sliced = true, .interrupted = &interrupted};
}

Slice::~Slice() { reset(); }

void reset() { state = {}; }

bool is_due_after(int64_t cycles) {
  if (!state.is_sliced || state.is_due) return state.is_due;
  if (state.interrupted != nullptr) return state.is_due = *state.interrupted;
  state.cycles_left -= static_cast<double>(cycles);
  if (state.cycles_left <= 0) return state.is_due = true;
  state.unseen_cycles += cycles;
  if (state.unseen_cycles < kCyclesPerLook) return false;
  state.unseen_cycles = 0;
  return state.is_due = emscripten_get_now() >= state.deadline;
}

bool resume(Bookmark& at, FunctionRef<void()> kernel) {
  Frame frame{at};
  if (state.is_sliced || at.part != 0 || at.progress != 0) state.frame = &frame;
  kernel();
  state.frame = nullptr;
  return !frame.has_paused;
}

bool may_pause() { return state.frame != nullptr; }

bool has_paused() { return state.frame != nullptr && state.frame->has_paused; }

void run_part(FunctionRef<bool(int&)> body) {
  if (state.frame == nullptr) {
    int progress = 0;
    body(progress);
    return;
  }
  Frame& frame = *state.frame;
  if (frame.has_paused || frame.next_part++ < frame.at.part) return;
  state.frame = nullptr;
  frame.has_paused = state.is_due || !body(frame.at.progress);
  state.frame = &frame;
  if (!frame.has_paused) frame.at = {frame.next_part, 0};
}

void run_whole(FunctionRef<void()> body) {
  run_part([&](int&) { return body(), true; });
}

}  // namespace kestrel::pace
