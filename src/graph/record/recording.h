// All that recording an op changes.
#pragma once

#include <memory>

#include "graph/record/backlog.h"
#include "graph/record/trace.h"

namespace kestrel {

struct Recording {
  // A number that was never given out before.
  uint64_t new_serial() { return ++serials; }

  Meter meter;
  Backlog backlog;
  std::unique_ptr<Trace> trace;  // null unless one is open
  uint64_t serials = 0;
};

[[clang::no_destroy]] inline constinit Recording recording;

}  // namespace kestrel
