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

  // Runs the plan, which may overwrite a stored value that nothing but its own steps can reach. If
  // a worker traps, it starts again without that worker, or fails if such a value is already gone.
  void run();

  // After a run: stores each result that outlives the plan, and caches the packed weights.
  void commit() noexcept;

 private:
  struct Result {
    Value* value;
    int slot;
  };
  // Weights that this plan packs.
  struct NewPacking {
    const Vertex* weights;
    int slot;
    std::shared_ptr<PackedWeights> packed;
    Value* cache_in;  // null if the weights die with the plan
  };

  struct Overwrite {
    Value* value;
    int step;
  };

  void find_survivors(Draft& draft);
  void add_step(Vertex& vertex);
  int slot_of(Vertex& vertex);
  int packed_slot(Vertex& weights, const Packing& packing);
  int result_slot(const Vertex& vertex);

  Plan plan_;
  // What the plan reads stays alive, whatever happens to the graph.
  std::vector<std::pair<ValueRef, int>> inputs_;
  std::vector<std::shared_ptr<PackedWeights>> cached_;
  std::vector<Result> results_;
  std::vector<NewPacking> packings_;
  std::vector<Overwrite> overwrites_;
  std::vector<Value*> skipped_;
  std::vector<int> step_inputs_;
};

}  // namespace kestrel
