// The fuzzer's unit of work: a random sequence of valid and invalid calls, which its number
// repeats.
#pragma once

#include "reliability/coverage.h"

namespace kestrel::test {

// Throws a std::runtime_error on a finding. It leaves any number of threads in use.
void run_episode(uint64_t number, Coverage& coverage, bool trace = false);

}  // namespace kestrel::test
