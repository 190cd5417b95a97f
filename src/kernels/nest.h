// A nest of loops that walks several arrays at once, each with its own strides.
#pragma once

#include <array>

#include "runtime/shape.h"

namespace kestrel {

template <int Arrays, int MaxDepth = kMaxRank>
class Nest {
 public:
  using Offsets = std::array<int, Arrays>;
  struct Loop {
    int count = 1;
    Offsets strides{};
  };

  // Adds a loop inside the others. One that runs once is dropped, and one that just continues the
  // loop around it is merged with it.
  void add(int count, const Offsets& strides) {
    if (count == 1) return;
    bool continues = depth_ > 0;
    for (int i = 0; continues && i < Arrays; ++i) {
      continues = loops_[depth_ - 1].strides[i] == int64_t{count} * strides[i];
    }
    if (continues) {
      loops_[depth_ - 1] = {loops_[depth_ - 1].count * count, strides};
    } else {
      loops_[depth_++] = {count, strides};
    }
  }

  [[nodiscard]] int depth() const { return depth_; }
  const Loop& operator[](int level) const { return loops_[level]; }

  // Takes a loop out, for the caller to run. Level -1, as in an empty nest, runs once.
  Loop take(int level) {
    if (level < 0) return {};
    const Loop loop = loops_[level];
    for (--depth_; level < depth_; ++level) loops_[level] = loops_[level + 1];
    return loop;
  }
  Loop take_innermost() { return take(depth_ - 1); }

  [[nodiscard]] int iterations() const {
    int product = 1;
    for (int level = 0; level < depth_; ++level) product *= loops_[level].count;
    return product;
  }

  // Where each array is in the given iteration.
  [[nodiscard]] Offsets offsets(int iteration) const {
    Offsets result{};
    for (int level = depth_ - 1; level >= 0; --level) {
      const Loop& loop = loops_[level];
      const int rest = level == 0 ? 0 : iteration / loop.count;
      const int index = iteration - rest * loop.count;
      for (int i = 0; i < Arrays; ++i) result[i] += index * loop.strides[i];
      iteration = rest;
    }
    return result;
  }

 private:
  int depth_ = 0;
  std::array<Loop, MaxDepth> loops_;
};

}  // namespace kestrel
