#include "runtime/parallel.h"

#include <algorithm>
#include <atomic>

#include "runtime/workers.h"

namespace kestrel {
namespace {

// The least work that is worth another thread's while, given that its cache is cold.
constexpr int64_t kCyclesPerThread = 12'000;
constexpr int64_t kShortestTask = 6'000;
// Engines swap optimised code in between calls only, so even one thread works in short calls.
constexpr int64_t kLongestTask = 400'000;
constexpr int kTasksPerThread = 8;

// Written only by the calling thread, and only while no job is open.
bool inside_job = false;
std::atomic<bool> worker_took_part = false;

struct Job {
  int64_t count;
  int64_t tasks;
  FunctionRef<void(int, int, int)> body;
};

void run_task(void* context, size_t thread, size_t task) {
  const Job& job = *static_cast<const Job*>(context);
  if (thread != 0 && !worker_took_part) worker_took_part = true;
  const auto bound = [&](int64_t index) { return static_cast<int>(job.count * index / job.tasks); };
  job.body(bound(task), bound(task + 1), static_cast<int>(thread));
}

}  // namespace

int thread_count() { return workers_count(); }

bool has_worker_taken_part() { return worker_took_part.exchange(false); }

int threads_for(int64_t cycles) {
  if (inside_job) return 1;
  return static_cast<int>(std::clamp<int64_t>(cycles / kCyclesPerThread, 1, thread_count()));
}

void parallel_for(int count, int64_t cycles, FunctionRef<void(int, int, int)> body) {
  if (count <= 0) return;
  const int64_t total = count * std::clamp<int64_t>(cycles, 1, INT32_MAX);
  const int threads = count == 1 ? 1 : threads_for(total);
  int64_t tasks = total / kLongestTask + 1;
  if (threads > 1) {
    tasks = std::max(tasks, std::min(total / kShortestTask, int64_t{threads} * kTasksPerThread));
    tasks = (tasks + threads - 1) / threads * threads;
  }
  Job job{count, std::min<int64_t>(tasks, count), body};
  if (threads == 1) {
    for (size_t task = 0; task < static_cast<size_t>(job.tasks); ++task) run_task(&job, 0, task);
    return;
  }
  inside_job = true;
  pthreadpool_parallelize_1d_with_thread(workers_pool(), run_task, &job,
                                         static_cast<size_t>(job.tasks), 0);
  inside_job = false;
}

}  // namespace kestrel
