// The table of compiled functions. It keeps their invariants within one bound.
#pragma once

#include "graph/run/function.h"

namespace kestrel {

class Functions {
 public:
  int32_t add(Function function);

  // These fail on a handle that is released or was never given out.
  Function& find(int32_t handle);
  void remove(int32_t handle);
  // Those that ran longest ago give up their invariants, if that is what it takes.
  std::vector<Tensor> run(int32_t handle, std::span<const Tensor> inputs);

  // Returns whether any were kept.
  bool drop_invariants();

 private:
  struct Row {
    int32_t handle;
    Function function;
  };

  size_t place_of(int32_t handle);

  // The one that ran last comes last.
  std::vector<std::unique_ptr<Row>> rows_;
  // Handles count up, so a released one stays invalid.
  int32_t latest_ = 0;
};

}  // namespace kestrel
