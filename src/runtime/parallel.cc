#include "runtime/parallel.h"

#include <algorithm>
#include <cstring>

#include "runtime/pace.h"
#include "runtime/workers.h"

namespace kestrel {
namespace {

// The least work that is worth another thread's while, given that its cache is cold.
constexpr int64_t kCyclesPerThread = 12'000;
constexpr int64_t kShortestTask = 6'000;
// Engines swap optimised code in between calls only, so even one thread works in short calls.
constexpr int64_t kLongestTask = 400'000;
// At the end of a job the caller waits for half a task on average, so a long job gets more tasks.
constexpr int64_t kUsualTask = 50'000;
constexpr int64_t kFewestTasksPerThread = 8;
constexpr int64_t kMostTasksPerThread = 16;
// A loop that may pause looks up after this much work on each thread: 1 or 2 ms. Threads that
// would get few items each get three times that, since they wait for each other at the end.
constexpr int64_t kLongestBatch = 4'000'000;
constexpr int64_t kLongestPiece = kLongestBatch / 2;

// Written only by the leading thread, and only while no job is open.
bool inside_job = false;

void run_items(int first, int count, int64_t cycles, FunctionRef<void(int, int, int)> body) {
  // What a lost task left unwritten may be a table of offsets.
  if (workers::task_was_lost()) return;
  const int64_t total = count * cycles;
  if (total < kShortestTask) return body(first, first + count, 0);
  const int threads = count == 1 ? 1 : threads_for(total);
  int64_t tasks = total / kLongestTask + 1;
  if (threads > 1) {
    const int64_t each =
        std::clamp(total / threads / kUsualTask, kFewestTasksPerThread, kMostTasksPerThread);
    tasks = std::max(tasks, std::min(total / kShortestTask, threads * each));
    tasks = (tasks + threads - 1) / threads * threads;
  }
  tasks = std::min<int64_t>({tasks, count, workers::kMaxTasks});
  if (tasks == 1) return body(first, first + count, 0);
  const auto run_task = [&](int task, int thread) {
    const auto bound = [&](int64_t i) { return first + static_cast<int>(count * i / tasks); };
    body(bound(task), bound(task + 1), thread);
  };
  if (threads == 1) {
    for (int task = 0; task < tasks; ++task) run_task(task, 0);
    return;
  }
  inside_job = true;
  workers::run(static_cast<int>(tasks), threads, run_task);
  inside_job = false;
}

}  // namespace

int thread_count() { return workers::count(); }

int threads_for(int64_t cycles) {
  if (inside_job) return 1;
  return static_cast<int>(std::clamp<int64_t>(cycles / kCyclesPerThread, 1, thread_count()));
}

void parallel_for(int count, int64_t cycles, FunctionRef<void(int, int, int)> body) {
  if (count <= 0) return;
  cycles = std::clamp<int64_t>(cycles, 1, INT32_MAX);
  if (!pace::may_pause()) return run_items(0, count, cycles, body);
  pace::run_part([&](int& done) {
    const int threads = thread_count();
    const int64_t each = kLongestBatch / cycles + 1;
    const int64_t batch =
        threads == 1 ? each : threads * std::max(each, std::min(kMostTasksPerThread, 3 * each));
    for (bool is_due = false; done < count && !is_due;) {
      // A short rest would not keep all threads busy.
      const int items = count - done < batch + batch / 2 ? count - done : static_cast<int>(batch);
      run_items(done, items, cycles, body);
      done += items;
      is_due = pace::is_due_after(items * cycles / threads);
    }
    return done == count;
  });
}

void run_in_pieces(int count, int length, int64_t cycles, FunctionRef<void(Range, Range)> body) {
  const int64_t longest =
      pace::may_pause() ? kLongestPiece / std::max<int64_t>(cycles, 1) + 1 : length;
  for (Range piece; piece.end < length;) {
    piece = {piece.end, static_cast<int>(std::min<int64_t>(length, piece.end + longest))};
    parallel_for(count, piece.size() * cycles,
                 [&](int begin, int end, int) { body({begin, end}, piece); });
  }
}

bool runs_straight() { return !pace::may_pause() && !workers::task_was_lost(); }

void run_in_order(int count, int64_t cycles, FunctionRef<void(Range)> body) {
  cycles > kLongestPiece ? body({0, count}) : serial_for(count, cycles + 1, body);
}

RowParts::RowParts(int rows, int length, int64_t cycles, int least) : rows_(rows), length_(length) {
  const int64_t parts =
      std::clamp<int64_t>(cycles / kLongestTask, 1, std::max(1, length / std::max(1, least)));
  longest_ = std::max(1, ceil_div(length, static_cast<int>(parts)));
  per_row_ = ceil_div(length, longest_);
  cycles_ = cycles / parts;
}

void clear_bytes(void* to, int64_t bytes) {
  constexpr int64_t kBlock = 64 << 10;
  parallel_for(static_cast<int>((bytes + kBlock - 1) / kBlock), std::min(bytes, kBlock) / 16,
               [&](int begin, int end, int) {
                 std::memset(static_cast<std::byte*>(to) + begin * kBlock, 0,
                             std::min(bytes, end * kBlock) - begin * kBlock);
               });
}

void abandon_loop() {
  workers::abandon_job();
  inside_job = false;
  pace::reset();
}

}  // namespace kestrel
