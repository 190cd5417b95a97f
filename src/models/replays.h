// How a graph is called. Its instructions are cut into stretches at those that are surprising. A
// stretch is recorded when it first meets some shapes, traced the second time, and then replayed.
#pragma once

#include "graph/record/key.h"
#include "models/program.h"

namespace kestrel::models {

class Replays {
 public:
  explicit Replays(Graph& graph) : graph_(graph), program_(graph.program) {}

  Tensors call(const Tensors& arguments, const Ints& wanted);

 private:
  using Place = std::list<Instruction>::iterator;

  // What is known of a stretch for one key.
  struct Memo {
    Memo() = default;
    Memo(const Memo&) = delete;
    Memo& operator=(const Memo&) = delete;
    ~Memo();

    Key key;
    kestrel_function function = 0;
    bool may_trace = true;
    // The slots of the function's inputs and outputs, and which of those outputs are known.
    Ints inputs;
    Ints outputs;
    Ints are_known;
  };

  struct Stretch {
    Place begin;
    Place end;
    int length = 0;
    // The slots that it reads from before, those that it leaves for later, and those of the first
    // kind that have no use after it.
    Ints takes{};
    Ints gives{};
    Ints frees{};
    // The most recently used comes first.
    std::list<Memo> memos{};
  };

  void cut(const Ints& wanted);
  void run(Stretch& stretch);
  void record(const Stretch& stretch);
  void trace(Stretch& stretch, Memo& memo);
  bool replay(const Stretch& stretch, const Memo& memo);
  Memo* recall(Stretch& stretch);
  [[nodiscard]] bool is_needed(const Instruction& instruction) const;
  void clear(const Ints& slots);

  Graph& graph_;
  Program& program_;
  std::list<Stretch> stretches_;
  bool is_cut_ = false;
  // The outputs that the latest call wanted, and by slot what those need. Empty if that is all.
  Ints wanted_;
  std::vector<bool> needs_;
};

// For an op whose result a replay would wrongly repeat. It also spoils a caller's trace.
void note_unrepeatable(const char* reason);

}  // namespace kestrel::models
