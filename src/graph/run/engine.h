// The decision of what to compute when, and all that is kept for it.
#pragma once

#include <memory>
#include <span>

#include "graph/plan/cache.h"
#include "graph/record/recording.h"
#include "graph/run/background.h"
#include "graph/run/functions.h"
#include "graph/run/handles.h"
#include "graph/run/profile.h"
#include "kernels/gemm/trial.h"

namespace kestrel {

class Engine {
 public:
  // Stores `value`, which is held. If memory runs out, what is finished stays finished and the rest
  // stays pending. The value may then have a fault.
  void compute(Value& value);
  // The same, and makes it plain. Fails if it has a fault.
  const void* elements_of(Value& value);

  // Works towards storing `value` for about that long, and returns whether it is stored. The rest
  // is left in the background, or queued behind the run that is. Little work is always done at
  // once.
  bool compute_some(Value& value, double milliseconds);

  // Works for about that long towards holding a stored value in just that form, and returns whether
  // it is. No plan may have met the value yet.
  bool pack_some(Value& value, const Packing& packing, double milliseconds);

  // Stores every value that is held.
  void compute_all();

  // Runs what the policy lets wait no longer. It never fails: an error belongs to the readers of
  // the value that could not be computed.
  void catch_up();

  // Drops the kept plans and invariants, and returns whether there were any.
  bool drop_caches();

  Handles handles;
  Functions functions;
  PlanCache plans;
  BackgroundRun background;
  gemm::TileTrials tile_trials;
  std::unique_ptr<Profile> profile;  // null unless one is open
  // In cycles: about 3 ms. Beyond it, a hand-over or a turn of the event loop is a small share.
  int64_t little_work = 10'000'000;
  // The count of ops when a model file's run had last been recorded.
  int64_t latest_model_run = -1;

 private:
  // Both return false if the plan takes more than `room` bytes, or than the heap has.
  bool try_with_plan(std::span<Node* const> goals, bool store_held, int64_t room,
                     FunctionRef<void(const Request&, PlanRef)> use);
  bool try_to_run(std::span<Node* const> goals, bool store_held, int64_t room);
  bool try_op_by_op(Node& call);
  void run_in_parts(std::span<Node*> nodes, bool store_held);
  void retry_through(int64_t last_op);
  void run_all_that_are(Backlog::State state);
  bool try_to_start(Value& goal);
  [[nodiscard]] bool has_models_since(const Backlog::Entry& queued) const {
    return latest_model_run >= queued.recorded.ops;
  }
  [[nodiscard]] int64_t room() const;
  void consider_tile_trial();
};

Engine& engine();

// The elements of `x`, for a reader, or for an op whose shape depends on them.
template <class T>
std::span<const T> elements_of(const Tensor& x) {
  if (recording.trace) recording.trace->note_read(x.value);
  return {static_cast<const T*>(engine().elements_of(*x.value)), x.value->bytes() / sizeof(T)};
}

}  // namespace kestrel
