#include "runtime/fault.h"

#include "runtime/error.h"

namespace kestrel {

void Fault::raise() const {
  const char* const name = op != nullptr ? op : "";
  const char* const colon = op != nullptr ? ": " : "";
  if (kind == Kind::kIndex) {
    fail("%s%sthe index value %lld is not in [0, %d].", name, colon, value, highest);
  }
  if (kind == Kind::kNegative)
    fail("%s%sx must be non-negative, but holds %lld.", name, colon, value);
  if (kind == Kind::kRange) {
    const bool is_signed = highest == INT8_MAX || highest == INT16_MAX || highest == 7;
    fail("%s%sit holds %lld, but its type takes %d to %d.", name, colon, value,
         is_signed ? -highest - 1 : 0, highest);
  }
  if (kind == Kind::kOverflow) fail("an integer is beyond int32.");
  fail("a worker thread trapped while it overwrote an input of this tensor.");
}

}  // namespace kestrel
