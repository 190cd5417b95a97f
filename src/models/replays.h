// How a graph is called. Its instructions are cut into stretches at those that are surprising. A
// stretch is recorded when it first meets some shapes, traced the second time, and then replayed.
// One that keeps meeting new shapes is cut further, into pieces that are replayed in the same way.
#pragma once

#include "models/stretch.h"

namespace kestrel::models {

class Replays {
 public:
  explicit Replays(Graph& graph);

  Tensors call(const Tensors& arguments, const Ints& wanted);

 private:
  void cut(const Ints& wanted);
  void run(Stretch& stretch, bool is_piece);
  void record(const Stretch& stretch, std::vector<uint32_t>* sightings = nullptr);
  void study(Stretch& stretch, bool is_second);
  void trace(Stretch& stretch, Memo& memo);
  bool replay(const Stretch& stretch, const Memo& memo);
  Memo* recall(Stretch& stretch);
  [[nodiscard]] bool is_needed(const Instruction& instruction) const;
  void clear(const Ints& slots);

  Graph& graph_;
  Program& program_;
  std::vector<Instruction*> instructions_;
  std::list<Stretch> stretches_;
  bool is_cut_ = false;
  // The outputs that the latest call wanted, and by slot what those need. Empty if that is all.
  Ints wanted_;
  std::vector<bool> needs_;
};

// For an op whose result a replay would wrongly repeat. It also spoils a caller's trace.
void note_unrepeatable(const char* reason);

}  // namespace kestrel::models
