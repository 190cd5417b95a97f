// All that changes as a program runs, and the decision of what to compute when.
#pragma once

#include <span>

#include "graph/backlog.h"
#include "graph/handles.h"
#include "graph/policy.h"

namespace kestrel {

class Engine {
 public:
  // Stores `value`, which is held. If memory runs out, what is finished stays finished and the rest
  // stays pending.
  void compute(Value& value);

  // Stores every value that is held.
  void compute_all();

  // Runs what the policy lets wait no longer. It never fails: an error belongs to the readers of
  // the value that could not be computed.
  void catch_up();

  Handles handles;
  Backlog backlog;
  ByteTotals totals;
  DeferralPolicy policy;
  bool may_use_winograd = true;
  std::array<char, 768> last_error{};

 private:
  bool try_to_run(std::span<Value* const> values, bool store_held, int64_t room);
  void run_in_parts(std::span<Value*> values, bool store_held);
  void retry_through(int64_t last_op);
  void run_all_that_are(Backlog::State state);
};

Engine& engine();

// The elements of `x`, for an op whose shape or validity depends on them.
template <class T>
std::span<const T> elements_of(const Tensor& x) {
  engine().compute(*x.value);
  return {x.data<T>(), x.value->bytes() / sizeof(T)};
}

}  // namespace kestrel
