#include "kernels/elementwise/formula.h"

namespace kestrel {

bool Formula::is_read_past(Range some, int first) const {
  for (const Term& term : std::span(terms).subspan(first)) {
    for (const Argument& argument : term.arguments) {
      if (argument.source != Source::kSubject && argument.source != Source::kTerm) continue;
      const int read = argument.source == Source::kTerm ? argument.number : -1;
      if (read >= some.begin && read < some.end) return true;
    }
  }
  return false;
}

}  // namespace kestrel
