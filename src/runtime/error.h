// Failures travel as exceptions to the ABI, which turns them into a status and a message.
// Running out of memory is std::bad_alloc.
#pragma once

namespace kestrel {

// Holds no text, so that it can be thrown when the heap is full.
struct Error {
  bool exceeds_limit;
};

// Refuses an argument. The message says what was given and what is needed.
[[noreturn, gnu::format(printf, 1, 2)]] void fail(const char* format, ...);

// Refuses a request that is above a stated limit. The message names the limit.
[[noreturn, gnu::format(printf, 1, 2)]] void fail_limit(const char* format, ...);

// The message of the latest Error.
const char* failure_cause();

}  // namespace kestrel
