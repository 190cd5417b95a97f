// Prepared steps over numbered slots. A plan holds no value and no memory for one, and never
// changes. So it can be kept or dropped at any time, and several runs of it can be under way.
#pragma once

#include <span>
#include <vector>

#include "graph/plan/request.h"
#include "kernels/kernel.h"
#include "runtime/pace.h"

namespace kestrel {

struct Plan;
using PlanRef = std::shared_ptr<const Plan>;

struct StepTiming {
  double milliseconds;
  int threads;
};

// Notes the time since it last did. Its list has room for all the steps that it will see.
struct Stopwatch {
  void start();
  void lap();

  std::vector<StepTiming> laps;
  double latest = 0;
};

struct Plan {
  // The memory of one run.
  struct Memory {
    std::span<const void* const> inputs;  // the leaves, and then their packed forms
    std::span<void* const> outputs;
    std::byte* arena;
    // One for each of `checks`, or one for all.
    std::span<Fault> faults;
    Stopwatch* stopwatch;  // may be null
  };

  // Where a run goes on.
  struct Cursor {
    int step = 0;
    pace::Bookmark bookmark;
  };

  struct Slot {
    enum class Home : uint8_t { kNowhere, kArena, kInput, kOutput };
    Home home;
    int64_t place;  // an offset into the arena, or a number
    int64_t bytes = 0;
  };

  // It runs a kernel, or the plan of a body.
  struct Step {
    KernelPtr kernel;
    PlanRef callee;
    int first_operand;  // its inputs, its results and then its scratch
    int input_count;
    int result_count;
    int check;  // its place among `checks`, or 0
  };

  // A value that the plan stores.
  struct Output {
    int number;
    // The leaf whose place it takes. If that is negative, it needs a buffer of its own.
    int leaf;
    int growth;  // its place among `growths`, or negative if it is plain
  };

  // A result that is computed as growing rows.
  struct Growth {
    Packing packing;
    // The one of `packed_inputs` whose place it may take. Negative if there is none.
    int past;
  };

  // A leaf that does not survive, and that an elementwise step overwrites.
  struct Overwrite {
    int leaf;
    int step;
  };

  // Returns whether it came to the end. If not, a pause was due or a worker has trapped. It may run
  // on any thread, for as long as thread_count() does not grow.
  [[nodiscard]] bool run(const Memory& memory, Cursor& at) const noexcept;

  std::vector<Slot> slots;
  std::vector<Step> steps;
  std::vector<int> operands;

  std::vector<bool> reads_plain;  // by leaf
  std::vector<PackedInput> packed_inputs;
  std::vector<Output> outputs;
  std::vector<Growth> growths;
  std::vector<Overwrite> overwrites;
  // Members of the subgraph: those that may leave a fault, and those that stay pending.
  std::vector<int> checks;
  std::vector<int> skipped;
  std::vector<Assumption> assumptions;

  // The arena begins with a list of pointers to the operands of a step.
  int64_t arena_bytes = 0;
  int64_t output_bytes = 0;
  // What the plan itself takes, without the plans that it calls.
  int64_t own_bytes = 0;
  // These two include them.
  int64_t table_bytes = 0;
  int kernel_count = 0;

  // What a run takes, apart from the packed forms that stay with the leaves.
  [[nodiscard]] int64_t bytes() const { return table_bytes + arena_bytes + output_bytes; }

 private:
  bool run_step(const Step& step, const Memory& memory, pace::Bookmark& bookmark) const;
};

}  // namespace kestrel
