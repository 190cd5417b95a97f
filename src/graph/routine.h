// A kept plan for the part of a trace that varies. To the graph it is one op, whose inputs are all
// that the plan reads, and whose scratch is its arena. So a replay is deferred, paused and given
// packed weights like any other op, and holds no memory for tensors between calls.
#pragma once

#include <memory>

#include "graph/trace.h"

namespace kestrel {

class Routine : public std::enable_shared_from_this<Routine> {
 public:
  // `targets` are entries that vary, and no two are the same. The constants are stored.
  Routine(std::shared_ptr<const std::vector<Traced>> entries, std::vector<int> targets);

  // The entries that it reads and does not compute.
  [[nodiscard]] const std::vector<int>& given() const { return given_; }
  [[nodiscard]] int64_t cycles() const { return cycles_; }

  // Plans now rather than at the first run, and returns the bytes that a run takes.
  int64_t plan_ahead();

  // Records a run, and returns the targets' values in their order.
  std::vector<ValueRef> record(FunctionRef<ValueRef(int entry)> value_of);

 private:
  struct Planned;

  [[nodiscard]] std::shared_ptr<Planned> plan() const;
  KernelPtr prepare();

  std::shared_ptr<const std::vector<Traced>> entries_;
  std::vector<int> targets_;
  std::vector<int> given_;
  std::vector<int> computed_;
  // Where the targets lie in the op's one result, and where that ends.
  std::vector<int64_t> offsets_;
  int64_t cycles_ = 0;
  std::shared_ptr<Planned> planned_;
};

}  // namespace kestrel
