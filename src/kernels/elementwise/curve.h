// A function of one float that is made of elementwise ops and constants, such as GELU or swish. Its
// bits are those of the loose ops.
#pragma once

#include <array>
#include <vector>

#include "kernels/elementwise/functions.h"

namespace kestrel {

class Curve {
 public:
  static constexpr int kMostSteps = 12;

  struct Argument {
    int term = -1;  // 0 is the curve's input and i + 1 the result of step i; a constant is negative
    float constant = 0;
  };
  // Of float32, with one or two arguments. The last gives the curve's result.
  struct Step {
    ElementFunction function;
    std::array<Argument, 2> arguments;
  };

  explicit Curve(std::vector<Step> steps);

  [[nodiscard]] const std::vector<Step>& steps() const { return steps_; }
  [[nodiscard]] bool only_rounds() const {
    return steps_.size() == 1 && steps_[0].function == ElementFunction::kRound;
  }

  // Works in place on the calling thread, and touches nothing beyond `count`.
  void apply(float* x, int count) const;

 private:
  struct Pass {
    ElementLoop loop;
    std::array<int, 2> arguments;  // a term, or the complement of an offset into constants_
    int result;
  };

  void apply_block(float* x, int count) const;

  std::vector<Step> steps_;
  std::vector<Pass> passes_;
  std::vector<float> constants_;
};

}  // namespace kestrel
