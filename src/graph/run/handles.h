// The one tensor table.
#pragma once

#include <vector>

#include "graph/record/value.h"

namespace kestrel {

class Handles {
 public:
  // Makes room, so that the next `count` calls of add cannot fail.
  void reserve(int count);
  int32_t add(Tensor tensor);

  // Both fail on a handle that is released or was never given out. `name` is the parameter's.
  const Tensor& find(int32_t handle, const char* name);
  void remove(int32_t handle);

 private:
  struct Row {
    int32_t handle = 0;
    Tensor tensor;
  };

  // A handle's low bits are its row.
  Row& row_of(int32_t handle) { return rows_[static_cast<size_t>(handle) & (rows_.size() - 1)]; }

  // The size is a power of two, and at least half is free.
  std::vector<Row> rows_;
  size_t used_ = 0;
  int32_t latest_ = 0;
};

}  // namespace kestrel
