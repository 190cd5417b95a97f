// A plan for some pending values, and the way from its results back into the graph.
#pragma once

#include "graph/draft.h"
#include "graph/plan.h"

namespace kestrel {

class Evaluation {
 public:
  // Rewrites, orders, prepares, places and allocates. Draft explains `store_held`. If that would
  // take more than `room` bytes, or than the heap has, it throws std::bad_alloc and has changed
  // nothing. Packed weights that will be cached are not counted.
  Evaluation(std::span<Value* const> values, bool store_held, int64_t room);

  [[nodiscard]] const Plan& plan() const { return plan_; }

  // What the plan takes, with the packed weights that it found ready.
  [[nodiscard]] int64_t bytes() const;

  // Runs the plan, which may overwrite a stored value that nothing but its own steps can reach. If
  // a worker traps, it starts again without that worker, or fails if such a value is already gone.
  // It goes on from where advance() has come.
  void run();

  // Runs until a pause is due, on any thread. Returns whether run() has no work left.
  bool advance() noexcept;
  // After a trap within the current step.
  void start_again() noexcept;

  // After a run: stores each result that outlives the plan, and caches the packed weights.
  void commit() noexcept;

 private:
  struct Result {
    Value* value;
    int slot;
  };
  // Weights that this plan packs, and that outlive it.
  struct NewPacking {
    int slot;
    std::shared_ptr<PackedWeights> packed;
    Value* cache_in;
  };

  struct Overwrite {
    Value* value;
    int step;
  };

  void find_survivors(Draft& draft);

  Plan plan_;
  Plan::Cursor cursor_;
  // The step at which a trap left an overwritten value behind, if one did.
  int fatal_step_ = -1;
  // What the plan reads stays alive, whatever happens to the graph.
  std::vector<std::pair<ValueRef, int>> inputs_;
  std::vector<std::shared_ptr<PackedWeights>> cached_;
  std::vector<Result> results_;
  std::vector<NewPacking> packings_;
  std::vector<Overwrite> overwrites_;
  std::vector<Value*> skipped_;
};

}  // namespace kestrel
