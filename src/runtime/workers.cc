#include "runtime/workers.h"

#include <emscripten/emscripten.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>

#include "runtime/throttle.h"

namespace kestrel::workers {
namespace {

// Longer than most gaps between a plan's jobs, and about what it takes to wake a thread.
constexpr double kSpinMilliseconds = 0.1;
constexpr int kSpinsPerLook = 512;
// Ends the spinning where a browser's clock is coarse, as a defence against fingerprinting.
constexpr int kMostLooks = 2048;

// The tasks that a seat has yet to start. It also says what the job asks of a thread, so that one
// exchange both takes a task and proves that the taker is fit for it.
struct Share {
  uint64_t begin : 20;
  uint64_t end : 20;
  uint64_t threads : 7;
  uint64_t heap_pages : 17;
};

struct alignas(128) Seat {
  std::atomic<Share> share;
  // Counts up to call the worker.
  std::atomic<uint32_t> bell;
  std::atomic<bool> asleep;
  std::atomic<bool> taken;
  bool in_task;
};

struct Pool {
  std::array<Seat, kMaxThreads> seats{};
  alignas(128) std::atomic<int> unfinished = 0;
  // Valid for whoever holds an unfinished task.
  alignas(128) const FunctionRef<void(int, int)>* task = nullptr;
  // 0 once stopped.
  std::atomic<int> count = 1;
  std::atomic<bool> task_was_lost = false;
  // The caller's alone.
  alignas(128) bool took_part = false;
  int widest_job = 1;
  Throttle throttle;
};

constinit Pool pool;

// Not inlined: the baseline compiler of V8 11 (Node 20) spills the address of a wait as 8 bytes
// into a 4-byte slot, which zeroes the last local of the function that holds the instruction.
[[gnu::noinline]] void sleep_while(std::atomic<uint32_t>& word, uint32_t value) {
  __builtin_wasm_memory_atomic_wait32(reinterpret_cast<int*>(&word), static_cast<int>(value), -1);
}

void ring(Seat& seat) {
  ++seat.bell;
  if (seat.asleep) __builtin_wasm_memory_atomic_notify(reinterpret_cast<int*>(&seat.bell), 1);
}

void await_bell(Seat& seat, uint32_t heard) {
  const double deadline = emscripten_get_now() + kSpinMilliseconds;
  for (int look = 0; look < kMostLooks && emscripten_get_now() < deadline; ++look) {
    for (int spin = 0; spin < kSpinsPerLook; ++spin) {
      if (seat.bell != heard) return;
    }
  }
  seat.asleep = true;
  sleep_while(seat.bell, heard);
  seat.asleep = false;
}

// Takes a task from the front of a thread's own share, or from the back of another's. Returns -1
// if there is none, or if the thread cannot reach the memory of this job.
int take_task(int number, int owner) {
  std::atomic<Share>& share = pool.seats[owner].share;
  Share seen = share;
  while (seen.begin < seen.end && number < static_cast<int>(seen.threads) &&
         sees_heap(seen.heap_pages)) {
    Share rest = seen;
    const int task = static_cast<int>(number == owner ? rest.begin++ : --rest.end);
    if (share.compare_exchange_weak(seen, rest)) return task;
  }
  return -1;
}

// Returns the number of tasks that this thread did.
int work(int number) {
  Seat& seat = pool.seats[number];
  const int threads = static_cast<int>(seat.share.load().threads);
  int done = 0;
  for (int distance = 0; distance < threads; ++distance) {
    const int owner = (number + distance) % threads;
    for (int task = 0; (task = take_task(number, owner)) >= 0; ++done) {
      seat.in_task = true;
      (*pool.task)(task, number);
      seat.in_task = false;
      --pool.unfinished;
    }
  }
  return done;
}

}  // namespace

int count() { return std::max(1, pool.count.load()); }

void use(int count) {
  pool.count = count;
  pool.throttle = {};
}

void stop() {
  pool.count = 0;
  for (Seat& seat : pool.seats) ring(seat);
}

void run(int tasks, int threads, FunctionRef<void(int, int)> task) {
  const double start = emscripten_get_now();
  threads = std::min({threads, tasks, pool.throttle.limit(start)});
  pool.widest_job = std::max(pool.widest_job, threads);
  pool.task = &task;
  pool.unfinished = tasks;
  const auto bound = [&](int64_t number) {
    return static_cast<uint64_t>(tasks * number / threads);
  };
  for (int number = 0; number < threads; ++number) {
    pool.seats[number].share = {bound(number), bound(number + 1), static_cast<uint64_t>(threads),
                                __builtin_wasm_memory_size(0)};
  }
  for (int number = 1; number < threads; ++number) ring(pool.seats[number]);

  const int done = work(0);
  if (threads == 1) return;
  const double idle = emscripten_get_now();
  // A page's main thread may not sleep, and the others are each within their last task.
  while (pool.unfinished != 0) {
  }
  const double end = emscripten_get_now();
  const double busy = idle - start;
  const double expected = 2 * busy / std::max(done, 1) + kSpinMilliseconds;
  // If one side did nearly all the tasks, the other had no core to run on, unless the job was over
  // before a thread could wake.
  const bool took_turns = done == tasks || 4 * threads * done <= tasks;
  const double stall =
      std::max(0.0, took_turns ? end - start - kSpinMilliseconds : end - idle - expected);
  pool.throttle.record(threads, end, busy, stall);
  pool.took_part |= done < tasks;
}

void abandon_job() {
  if (std::exchange(pool.seats[0].in_task, false)) --pool.unfinished;
  for (int owner = 0; owner < kMaxThreads; ++owner) {
    while (take_task(0, owner) >= 0) --pool.unfinished;
  }
  while (pool.unfinished != 0) {
  }
}

int widest_job() { return std::exchange(pool.widest_job, 1); }

bool task_was_lost() { return pool.task_was_lost; }

void clear_lost_task() { pool.task_was_lost = false; }

bool took_part() { return std::exchange(pool.took_part, false); }

// An engine may tell a thread late that another has grown the memory. Growing by nothing makes V8
// look.
bool sees_heap(size_t pages) {
  if (__builtin_wasm_memory_size(0) < pages) __builtin_wasm_memory_grow(0, 0);
  return __builtin_wasm_memory_size(0) >= pages;
}

int take_seat() {
  for (int number = 1; number < kMaxThreads; ++number) {
    if (!pool.seats[number].taken.exchange(true)) return number;
  }
  return 0;
}

bool serve(int number, bool may_renew) {
  Seat& seat = pool.seats[number];
  for (;;) {
    const uint32_t heard = seat.bell;
    if (pool.count == 0) break;
    work(number);
    const bool is_stale = !sees_heap(seat.share.load().heap_pages);
    if (is_stale && may_renew) return false;
    await_bell(seat, heard);
  }
  seat.taken = false;
  return true;
}

void abandon(int number) {
  Seat& seat = pool.seats[number];
  if (std::exchange(seat.in_task, false)) {
    pool.task_was_lost = true;
    --pool.unfinished;
  }
  seat.asleep = false;
  seat.taken = false;
}

}  // namespace kestrel::workers
