#include "runtime/parallel.h"

#include <algorithm>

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

// Written only by the calling thread, and only while no job is open.
bool inside_job = false;

}  // namespace

int thread_count() { return workers::count(); }

int threads_for(int64_t cycles) {
  if (inside_job) return 1;
  return static_cast<int>(std::clamp<int64_t>(cycles / kCyclesPerThread, 1, thread_count()));
}

void parallel_for(int count, int64_t cycles, FunctionRef<void(int, int, int)> body) {
  // What a lost task left unwritten may be a table of offsets.
  if (count <= 0 || workers::task_was_lost()) return;
  const int64_t total = count * std::clamp<int64_t>(cycles, 1, INT32_MAX);
  const int threads = count == 1 ? 1 : threads_for(total);
  int64_t tasks = total / kLongestTask + 1;
  if (threads > 1) {
    const int64_t each =
        std::clamp(total / threads / kUsualTask, kFewestTasksPerThread, kMostTasksPerThread);
    tasks = std::max(tasks, std::min(total / kShortestTask, threads * each));
    tasks = (tasks + threads - 1) / threads * threads;
  }
  tasks = std::min<int64_t>({tasks, count, workers::kMaxTasks});
  const auto run_task = [&](int task, int thread) {
    const auto bound = [&](int64_t index) { return static_cast<int>(count * index / tasks); };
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

}  // namespace kestrel
