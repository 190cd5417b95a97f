#include "runtime/error.h"

#include <array>
#include <cstdarg>
#include <cstdio>

namespace kestrel {
namespace {
std::array<char, 640> cause;
}

void fail(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(cause.data(), cause.size(), format, arguments);
  va_end(arguments);
  throw Error{.exceeds_limit = false};
}

void fail_limit(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(cause.data(), cause.size(), format, arguments);
  va_end(arguments);
  throw Error{.exceeds_limit = true};
}

const char* failure_cause() { return cause.data(); }

}  // namespace kestrel
