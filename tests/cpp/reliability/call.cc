#include "reliability/call.h"

#include <bit>
#include <span>

namespace kestrel::test {
namespace {

std::string bracketed(std::span<const int32_t> list) {
  std::string text;
  for (const int value : list) text += (text.empty() ? "" : ",") + std::to_string(value);
  return "[" + text + "]";
}

std::string text_of(const Argument& argument) {
  using enum Argument::Kind;
  switch (argument.kind) {
    case kReal:
      return std::to_string(argument.real);
    case kHandle:
      return "#" + std::to_string(argument.integer);
    case kList:
    case kHandles:
      return bracketed(argument.list) + ", " + std::to_string(argument.integer);
    case kWindow:
      return bracketed(
          std::bit_cast<std::array<int32_t, sizeof(kestrel_window) / 4>>(argument.window));
    default:
      return std::to_string(argument.integer);
  }
}

}  // namespace

int64_t count_of(const Sizes& shape) {
  int64_t count = 1;
  for (const int size : shape) count *= size;
  return count;
}

Argument::Argument(const Sizes& values, Kind of)
    : kind(of), integer(static_cast<int>(values.size())), list(values) {}

kestrel_status Call::make() {
  position_ = pointers_ = result_count = 0;
  passed_null = false;
  results.fill(kUnwritten);
  data = nullptr;
  const kestrel_status status = function.invoke(*this);
  // Its one out parameter is a list, whose length comes last.
  if (function.name == std::string_view("kestrel_function_run"))
    result_count = arguments.back().integer;
  return status;
}

// Stays on the argument, whose length is the next parameter.
const int32_t* Call::next(const int32_t*) {
  const Argument& argument = arguments[position_];
  return argument.list.empty() ? nullptr : or_null(argument.list.data());
}

std::string Call::text() const {
  std::string list;
  for (const Argument& argument : arguments) list += (list.empty() ? "" : ", ") + text_of(argument);
  if (null_pointer >= 0) list += "; pointer " + std::to_string(null_pointer) + " is null";
  return function.name + ("(" + list + ")");
}

}  // namespace kestrel::test
