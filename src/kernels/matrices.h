// Where each of a batch of matrices lies in an array, counted in elements.
#pragma once

#include <array>
#include <cstdint>

namespace kestrel {

struct Matrices {
  struct Loop {
    int count = 1;
    int stride = 0;
  };

  // Adds a loop around those of the batch, and returns whether there was room for it.
  bool enclose(Loop outer) {
    if (outer.count == 1) return true;
    for (size_t level = 0; level < batch.size(); ++level) {
      if (batch[level].count > 1) continue;
      Loop& inner = batch[level > 0 ? level - 1 : 0];
      if (level > 0 && outer.stride == int64_t{inner.count} * inner.stride) {
        inner.count *= outer.count;
      } else {
        batch[level] = outer;
      }
      return true;
    }
    return false;
  }

  [[nodiscard]] int count() const {
    int product = 1;
    for (const Loop& loop : batch) product *= loop.count;
    return product;
  }

  // How many neighbours are one and the same matrix.
  [[nodiscard]] int repeats() const { return batch[0].stride == 0 ? batch[0].count : 1; }

  [[nodiscard]] int offset_of(int matrix) const {
    int sum = offset;
    for (const Loop* loop = batch.data(); matrix > 0; matrix /= loop++->count) {
      sum += matrix % loop->count * loop->stride;
    }
    return sum;
  }

  Loop rows;
  Loop columns;
  int offset = 0;
  // The innermost comes first.
  std::array<Loop, 4> batch{};
};

}  // namespace kestrel
