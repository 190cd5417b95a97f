// Takes a model's file through the whole ABI, and makes up such files for the fuzzer.
#pragma once

#include "reliability/coverage.h"
#include "reliability/heap.h"
#include "reliability/sketch.h"

namespace kestrel::test {

// A kestrel_reader whose context is a std::string. There is no external data.
int32_t read_string(void* context, int32_t file, double offset, int32_t length, void* to);

struct Trial {
  // Of all that was read.
  uint64_t digest = 0;
  // The first, or empty if every call was accepted.
  std::string error{};
  // Whether the heap's grants were used up.
  bool ran_out = false;
};

// Opens, loads, runs, resets and releases the sketch's `file`. A call for which the heap's grants
// run out is made again. Throws a std::runtime_error on a broken promise, such as a leak.
Trial try_model(kestrel_format format, const Sketch& sketch, std::string file, HeapRules heap,
                Coverage& coverage);

// Tries the damaged file that the number stands for. Returns whether it ran.
bool fuzz_file(uint64_t number, Coverage& coverage, bool trace = false);

}  // namespace kestrel::test
