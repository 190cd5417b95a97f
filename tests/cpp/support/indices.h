// Coordinates, for references that follow an op's definition element by element.
#pragma once

#include "support/arrays.h"

namespace kestrel::test {

// The coordinates of element `index` in row-major order.
inline Sizes coordinates_of(int index, const Sizes& shape) {
  Sizes coordinates(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; index /= shape[axis]) {
    coordinates[axis] = index % shape[axis];
  }
  return coordinates;
}

inline int index_of(const Sizes& coordinates, const Sizes& shape) {
  int index = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    index = index * shape[axis] + coordinates[axis];
  return index;
}

// Each element is its own index.
inline Array numbered(const Sizes& shape) {
  Array array(shape, 0);
  for (int i = 0; i < array.count(); ++i) array[i] = i;
  return array;
}

}  // namespace kestrel::test
