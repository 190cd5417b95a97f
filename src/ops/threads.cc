#include "graph/run/engine.h"
#include "ops/abi.h"
#include "runtime/workers.h"

using namespace kestrel;

kestrel_status kestrel_threads_use(int32_t count) {
  return guard(__func__, [&] {
    if (count < 1) fail("count is %d, but must be at least 1.", count);
    if (count > KESTREL_MAX_THREADS) {
      fail_limit("%d threads are above the limit of %d.", count, KESTREL_MAX_THREADS);
    }
    const BackgroundRun::Turn turn(engine().background);
    // Its kernels have scratch for the threads of now.
    if (count > workers::count()) engine().background.finish();
    workers::use(count);
  });
}

// Leaves no message, which belongs to the calling thread.
kestrel_status kestrel_threads_serve() {
  const int seat = workers::take_seat();
  if (seat == 0) return KESTREL_LIMIT_EXCEEDED;
  workers::serve(seat, false);
  return KESTREL_OK;
}

kestrel_status kestrel_threads_advance() {
  engine().background.lead();
  return KESTREL_OK;
}

kestrel_status kestrel_threads_stop() {
  workers::stop();
  return KESTREL_OK;
}
