// Counts the calls of each function that kestrel.h declares.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "kestrel.h"

namespace kestrel::test {

struct Tally {
  int64_t accepted = 0;
  int64_t refused = 0;
  int64_t out_of_memory = 0;

  void add(kestrel_status status) {
    ++(status == KESTREL_OK ? accepted : status == KESTREL_OUT_OF_MEMORY ? out_of_memory : refused);
  }
};

using Coverage = std::map<std::string_view, Tally>;

// An empty tally for each function. The names come from the header's text, so that a new function
// shows as one that was never called.
Coverage declared_functions();

}  // namespace kestrel::test
