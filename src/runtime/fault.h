// An error that shows only while a plan runs. Running throws nothing, so it is left as data, and
// the readers of the values that it spoils get the error.
#pragma once

#include <cstdint>

namespace kestrel {

struct Fault {
  enum class Kind : uint8_t {
    kNone,
    kIndex,     // `value` is not in [0, highest]
    kNegative,  // `value` is below 0
    kRange,     // `value` is not in the range of the narrow integer that ends at `highest`
    kOverflow,  // a value is beyond int32
    kTrap,      // a worker trapped while it overwrote an input
  };

  Kind kind = Kind::kNone;
  int highest = 0;
  int64_t value = 0;
  const char* op = nullptr;  // null for the op that is being recorded

  explicit operator bool() const { return kind != Kind::kNone; }
  // Throws it as an Error.
  [[noreturn]] void raise() const;
};

}  // namespace kestrel
