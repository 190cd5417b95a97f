// The terms of an epilogue that have no place in a tile's registers: a function of one float, such
// as GELU or swish. It is applied to finished rows, while they are in the cache.
#pragma once

#include <span>

#include "kernels/elementwise/formula.h"

namespace kestrel {

class Tail {
 public:
  static constexpr int kMostTerms = 12;

  // The terms from `first` on. They are of float32, have one or two arguments, and read only
  // constants, each other and the result of the terms before them.
  Tail(const Formula& formula, int first);

  // Works in place on the calling thread, and touches nothing beyond `count`.
  void apply(float* x, int count) const;

 private:
  struct Stage {
    ElementLoop loop;
    // 0 is the input, i + 1 is term i, and a negative one the complement of a place in constants_.
    std::array<int, 2> arguments;
    int result;
  };

  void apply_block(float* x, int count) const;

  std::vector<Stage> stages_;
  std::vector<float> constants_;
};

}  // namespace kestrel
