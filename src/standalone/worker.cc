// kestrel_threads_serve and kestrel_threads_advance in parts, for js/loader/worker.ts, which can
// catch a trap and make a new instance.
#include "graph/run/engine.h"
#include "runtime/workers.h"

using namespace kestrel;

[[clang::export_name("worker_take_seat")]] int worker_take_seat() { return workers::take_seat(); }

[[clang::export_name("worker_serve")]] bool worker_serve(int seat) {
  return workers::serve(seat, true);
}

[[clang::export_name("worker_abandon")]] void worker_abandon(int seat) { workers::abandon(seat); }

[[clang::export_name("worker_lead")]] bool worker_lead() { return engine().background.lead(); }

[[clang::export_name("worker_abandon_lead")]] void worker_abandon_lead() {
  engine().background.abandon_lead();
}

// Lets the tests on each host tell that threads are really used.
[[clang::export_name("worker_took_part")]] bool worker_took_part() { return workers::took_part(); }
