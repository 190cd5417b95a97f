// One run of a plan: its memory, and the way from its results back into the graph.
#pragma once

#include "graph/plan/plan.h"

namespace kestrel {

class Execution {
 public:
  // Allocates all that the run needs, or throws std::bad_alloc. The plan is one for `graph`, whose
  // values must live until commit().
  Execution(PlanRef plan, const Subgraph& graph);

  // What the run takes, with the packed weights that it reads.
  [[nodiscard]] int64_t bytes() const;
  // The leaves that it packs before the plan's steps.
  [[nodiscard]] std::vector<int> leaves_to_pack() const;

  // Runs until a pause is due, on any thread, and returns whether it has come to the end. If a
  // worker traps, it starts again without that worker. A stopwatch gets a lap for each packing and
  // each kernel.
  bool advance(Stopwatch* stopwatch = nullptr) noexcept;
  // After a trap within the current step.
  void start_again() noexcept;

  // After the end: passes faults on, stores each result that outlives the plan, and leaves the
  // packed weights with their values.
  void commit() noexcept;

 private:
  struct Weights {
    std::shared_ptr<PackedWeights> packed;
    int leaf;
    bool is_new_copy;
  };

  [[nodiscard]] Value& leaf(int index) const { return *graph_.values[graph_.leaves[index]]; }
  void find_weights();
  bool pack(Stopwatch* stopwatch) noexcept;
  void spread_faults() noexcept;

  PlanRef plan_;
  const Subgraph& graph_;
  std::vector<Weights> weights_;
  // Each output has a buffer, or growing rows and the serial of the leaf that they continue.
  std::vector<Buffer> buffers_;
  std::vector<std::pair<std::shared_ptr<PackedWeights>, uint64_t>> grown_;
  Buffer arena_;
  std::vector<const void*> inputs_;
  std::vector<void*> outputs_;
  std::vector<Fault> faults_;

  size_t next_weights_ = 0;
  Plan::Cursor cursor_;
  // What traps have left half overwritten: the leaves up to a step, and weights by their place.
  int lost_step_ = -1;
  size_t lost_weights_ = SIZE_MAX;
};

}  // namespace kestrel
