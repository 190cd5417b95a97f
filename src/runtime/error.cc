#include "runtime/error.h"

#include <array>
#include <cstdarg>
#include <cstdio>

namespace kestrel {
namespace {
std::array<char, 1024> cause;
}

void fail(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(cause.data(), cause.size(), format, arguments);
  va_end(arguments);
  throw Error{Error::Kind::kInvalid};
}

void fail_limit(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(cause.data(), cause.size(), format, arguments);
  va_end(arguments);
  throw Error{Error::Kind::kLimit};
}

void fail_replay(const char* reason) {
  std::snprintf(cause.data(), cause.size(), "%s", reason);
  throw Error{Error::Kind::kNotReplayable};
}

const char* failure_cause() { return cause.data(); }

}  // namespace kestrel
