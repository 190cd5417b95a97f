/* This replaces pthreadpool's pthreads.c, which starts threads itself and makes every job wait for
 * all of them. A browser cannot start a thread while wasm runs, and waking a sleeping one takes
 * longer than a small layer. Here the host lends threads, and a job waits only for those that
 * joined it: the caller steals the share of any that is asleep, late or lost. */
#include "runtime/workers.h"

#include <stdalign.h>
#include <stdatomic.h>
#include <stdint.h>
#include <string.h>

#include "threadpool-object.h"

/* A few milliseconds: longer than TF.js takes to record a small model, shorter than the gaps
 * between frames. */
enum { kSpinsBeforeSleep = 1 << 22 };

static alignas(
    64) char storage[sizeof(struct pthreadpool) + kMaxThreads * sizeof(struct thread_info)];
static struct pthreadpool* const pool = (struct pthreadpool*)storage;

/* Counts up when a job opens and when it closes, so it is odd while threads may join. */
static alignas(64) atomic_uint gate;
static alignas(64) atomic_uint joined;
static alignas(64) atomic_uint sleepers;
/* The number of threads in use, or 0 once stopped. */
static atomic_uint wanted = 1;
static atomic_uint heap_pages;
/* Bit n is set while a thread serves as number n. The caller is number 0. */
static _Atomic uint64_t places = 1;

/* Not inlined: the baseline compiler of V8 11 (Node 20) spills the address of a wait as 8 bytes
 * into a 4-byte slot, which zeroes the last local of the function that holds the instruction. */
__attribute__((noinline)) static void sleep_while(atomic_uint* word, unsigned value) {
  __builtin_wasm_memory_atomic_wait32((int*)word, (int)value, -1);
}

static void wake(atomic_uint* word) { __builtin_wasm_memory_atomic_notify((int*)word, UINT32_MAX); }

pthreadpool_t workers_pool(void) { return workers_count() > 1 ? pool : NULL; }

int workers_count(void) {
  const unsigned count = wanted;
  return count == 0 ? 1 : (int)count;
}

static void announce(unsigned count) {
  wanted = count;
  gate += 2;
  wake(&wanted);
  wake(&gate);
}

void workers_use(int count) {
  pool->threads_count = fxdiv_init_size_t((size_t)count);
  for (int number = 0; number < count; ++number) pool->threads[number].thread_number = number;
  announce((unsigned)count);
}

void workers_stop(void) { announce(0); }

/* Returns kMaxThreads if there is no place. */
static unsigned take_place(void) {
  unsigned number = 1;
  while (number < kMaxThreads && (atomic_fetch_or(&places, 1ULL << number) >> number & 1)) {
    ++number;
  }
  return number;
}

static void await_change(unsigned seen) {
  for (int spin = 0; spin < kSpinsBeforeSleep; ++spin) {
    if (gate != seen) return;
  }
  ++sleepers;
  sleep_while(&gate, seen);
  --sleepers;
}

static void join_job(unsigned job, unsigned number) {
  ++joined;
  /* The caller closes the gate and then reads `joined`, so it waits for us or we see it closed. */
  if (gate == job && number < wanted) {
    /* An engine may tell this thread late that another has grown the memory. Growing by nothing
     * makes it look. */
    if (__builtin_wasm_memory_size(0) < heap_pages) __builtin_wasm_memory_grow(0, 0);
    void* const function = pool->thread_function;
    const thread_function_t work = (thread_function_t)function;
    work(pool, &pool->threads[number]);
  }
  --joined;
}

bool workers_serve(void) {
  const unsigned number = take_place();
  if (number == kMaxThreads) return false;
  for (;;) {
    const unsigned job = gate;
    const unsigned count = wanted;
    if (count == 0) break;
    if (number >= count) {
      sleep_while(&wanted, count);
      continue;
    }
    if (job % 2 == 1) join_job(job, number);
    await_change(job);
  }
  places &= ~(1ULL << number);
  return true;
}

PTHREADPOOL_INTERNAL void pthreadpool_parallelize(struct pthreadpool* threadpool,
                                                  thread_function_t thread_function,
                                                  const void* params, size_t params_size,
                                                  void* task, void* context, size_t linear_range,
                                                  uint32_t flags) {
  (void)flags; /* They ask for floating-point modes, which WebAssembly does not have. */
  threadpool->thread_function = (void*)thread_function;
  threadpool->task = task;
  threadpool->argument = context;
  if (params_size != 0) memcpy(&threadpool->params, params, params_size);
  const uint64_t count = threadpool->threads_count.value;
  for (uint64_t number = 0; number < count; ++number) {
    const size_t start = (size_t)((linear_range * number + count - 1) / count);
    const size_t end = (size_t)((linear_range * (number + 1) + count - 1) / count);
    threadpool->threads[number].range_start = start;
    threadpool->threads[number].range_end = end;
    threadpool->threads[number].range_length = end - start;
  }
  if (heap_pages != __builtin_wasm_memory_size(0)) heap_pages = __builtin_wasm_memory_size(0);

  ++gate;
  if (sleepers != 0) wake(&gate);
  thread_function(threadpool, &threadpool->threads[0]);
  ++gate;
  /* A page's main thread may not sleep, and the others are each within their last task. */
  while (joined != 0) {
  }
}
