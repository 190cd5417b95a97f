// Failures travel as exceptions to the ABI, which turns them into a status and a message.
// Running out of memory is std::bad_alloc.
#pragma once

#include <cstdint>

namespace kestrel {

// Holds no text, so that it can be thrown when the heap is full.
struct Error {
  enum class Kind : uint8_t { kInvalid, kLimit, kNotReplayable };
  Kind kind;
};

// Refuses an argument. The message says what was given and what is needed.
[[noreturn, gnu::format(printf, 1, 2)]] void fail(const char* format, ...);

// Refuses a request that is above a stated limit. The message names the limit.
[[noreturn, gnu::format(printf, 1, 2)]] void fail_limit(const char* format, ...);

// Refuses to compile a trace.
[[noreturn]] void fail_replay(const char* reason);

// The message of the latest Error.
const char* failure_cause();

}  // namespace kestrel
