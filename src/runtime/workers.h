// The pool of threads. A browser cannot start a thread while wasm runs, so the host lends them, and
// each takes a numbered seat. The caller is number 0. A job is done when its tasks are: the caller
// takes over the share of any thread that is asleep, late or gone.
#pragma once

#include <cstddef>

#include "runtime/function_ref.h"

namespace kestrel::workers {

inline constexpr int kMaxThreads = 64;
inline constexpr int kMaxTasks = (1 << 20) - 1;

// ---- For the calling thread, or one that leads a plan in its place ----

int count();
void use(int count);
// Sends every worker home, and turns new ones away until the next use().
void stop();

// Calls task(index, seat) for each index below `tasks`, on at most `threads` threads.
void run(int tasks, int threads, FunctionRef<void(int index, int seat)> task);

// After a trap within run(): drops the tasks that nobody has taken, and waits for the others.
void abandon_job();

// The most threads that a job has had since this was last asked.
int widest_job();

// Whether a worker has left a task half done since this was last cleared.
bool task_was_lost();
void clear_lost_task();

// Whether a worker has finished a task since this was last asked.
bool took_part();

// ---- For a worker ----

// Whether this thread can reach a heap of that size, which another thread has seen.
bool sees_heap(size_t pages);

// Returns 0 if every seat is taken.
int take_seat();

// Works until stop(), then leaves the seat and returns true. WebKit can hide from an instance that
// the memory has grown (bug 303387). The worker then sits the jobs out, or if `may_renew`, returns
// false, still seated, so that a new instance can go on.
bool serve(int seat, bool may_renew);

// For a worker whose serve() has trapped: gives up its task and its seat.
void abandon(int seat);

}  // namespace kestrel::workers
