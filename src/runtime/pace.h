// Lets a plan stop within a kernel, and go on later or on another thread.
//
// A kernel is a sequence of parts, most of them parallel loops. To go on, it is run again
// from its start, and the parts that are done are passed over, as are those after a pause. So what
// it does between parts must bear repeating, and a part hands its findings on through scratch.
#pragma once

#include <atomic>
#include <cstdint>

#include "runtime/function_ref.h"

namespace kestrel::pace {

// While one lives, work pauses when it is due. Without one, nothing ever pauses.
class Slice {
 public:
  explicit Slice(double milliseconds);
  explicit Slice(const std::atomic<bool>& interrupted);
  Slice(const Slice&) = delete;
  Slice& operator=(const Slice&) = delete;
  ~Slice();
};

// Reports an estimate of the work since the last call, and returns whether it is time to pause.
bool is_due_after(int64_t cycles);

// Where a kernel goes on.
struct Bookmark {
  int part = 0;
  int progress = 0;
};

// Runs a kernel from `at`, and returns whether it came to its end.
bool resume(Bookmark& at, FunctionRef<void()> kernel);

// Whether a part that starts here could pause.
bool may_pause();

// Whether a part before this point has paused, so that what it was to find is not there.
bool has_paused();

// `body` gets 0 at first, and later what it left there. It returns whether it is done.
void run_part(FunctionRef<bool(int& progress)> body);
// A part that runs once, without a pause.
void run_whole(FunctionRef<void()> body);

// For a thread that has trapped within a slice.
void reset();

}  // namespace kestrel::pace
