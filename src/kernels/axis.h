#pragma once

#include "runtime/shape.h"

namespace kestrel {

// A dense tensor seen from one of its axes, as [outer, size, inner].
struct AxisView {
  int outer;
  int size;
  int inner;

  static AxisView of(const Shape& shape, int axis) {
    return {shape.slice(0, axis).product(), shape[axis],
            shape.slice(axis + 1, shape.size()).product()};
  }
};

// The axes of `outer`, followed by those of `inner`.
inline Shape joined(Shape outer, const Shape& inner) {
  for (const int size : inner) outer.push_back(size);
  return outer;
}

}  // namespace kestrel
