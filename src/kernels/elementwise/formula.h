// The one description of elementwise ops that run together: in a pass of their own, on the sums of
// a product, or on the scores of an attention. Each op rounds as it would alone.
#pragma once

#include <array>
#include <vector>

#include "kernels/elementwise/table.h"
#include "runtime/shape.h"

namespace kestrel {

struct Formula {
  enum class Source : uint8_t {
    kNone,
    kSubject,   // what the kernel has just computed: the sums or the scores
    kTerm,      // the result of the earlier term of that number
    kConstant,  // a float
    kInput,     // the kernel's input of that number, which broadcasts
    // A product takes its inputs in two simpler ways. Their numbers count from its weights.
    kRow,   // one row of `width` for all rows of the subject; the width is 1 or the subject's
    kRows,  // a row of `width` for each, which zeros extend to the subject's width
  };

  struct Argument {
    Source source = Source::kNone;
    int number = 0;
    int width = 0;
    float constant = 0;

    friend bool operator==(const Argument&, const Argument&) = default;
  };

  struct Term {
    ElementCode code;
    std::array<Argument, 3> arguments{};
  };

  // What the first `count` terms give.
  static Argument after(size_t count) {
    if (count == 0) return {Source::kSubject};
    return {Source::kTerm, static_cast<int>(count) - 1};
  }
  [[nodiscard]] Argument result() const { return after(terms.size()); }

  // Whether any term from `first` on reads one of `some`, in which -1 stands for the subject.
  [[nodiscard]] bool is_read_past(Range some, int first) const;

  // In their order of execution.
  std::vector<Term> terms;
};

}  // namespace kestrel
