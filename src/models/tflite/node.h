// One operator, as an op's definition sees it while the model is opened.
#pragma once

#include "models/tflite/operands.h"

namespace kestrel::models::tflite {

class Parser;

// The state of a subgraph that is being read.
struct Frame {
  Operands operands;
  // The slot of each of the model's states.
  Ints states;
};

// A quantized input reaches an op as real numbers, and a result is rounded to its own scale, unless
// the definition asks for another form.
class Node {
 public:
  Node(Parser& parser, Frame& frame, const Table& op, std::string_view name);

  [[nodiscard]] bool has(int place) const { return read.at_or(place, -1) >= 0; }
  [[nodiscard]] Operand& operand(int place) const { return frame_.operands[read[place]]; }
  [[nodiscard]] Operand& result(int place = 0) const { return frame_.operands[written[place]]; }
  // kNone if it is left out.
  [[nodiscard]] int slot(int place, As as = As::kReal) const;

  // For an op that only moves elements: where all share one scale, they need no rounding.
  void moves();
  // Gives the op an input in that form, or all of them and its results too.
  void takes(int place, As as);
  void works_on(As as);
  // Gives the op these slots in the place of its inputs.
  void reads(Ints slots);
  // Replaces an input by what `work` makes of it. For weights, that is done once, at loading.
  void prepare(int place, Work work);
  [[nodiscard]] int derive(const Ints& slots, Work work) const;
  [[nodiscard]] int constant(In value) const;
  // Says that the constant in that slot is the weights of a product of bytes, and returns it.
  [[nodiscard]] int packed(int slot) const;
  [[nodiscard]] Program& program() const;
  // Old converters typed the signed weights of a layer of floats as uint8.
  void sign_hybrid_weights();

  // A subgraph, which takes the inputs from `first` on. The op then gets the model's states after
  // its own inputs, and gives them after its results.
  Graph* graph(int index, int first);
  // Takes the subgraph's ops in the place of this one.
  Work inline_graph(int index);
  // The slot of a resource's variable.
  [[nodiscard]] int& variable(int place) const;
  [[nodiscard]] int state_named_by_options() const;
  void lack(const std::string& what) const;

  // After the definition.
  void add(Work work);

  std::string_view name;
  // Its fields are in the order of the op's options in schema.fbs.
  Table options;
  std::string_view custom_options;
  int code = 0;  // from its row of the table
  // The numbers of its tensors.
  Ints read;
  Ints written;
  As gives = As::kReal;

 private:
  [[nodiscard]] std::string label() const;
  // The state that each input names, or -1.
  [[nodiscard]] Ints resources_from(int first) const;

  Parser& parser_;
  Frame& frame_;
  // A slot, or kUnchosen for the real form of that input.
  static constexpr int kUnchosen = -2;
  Ints inputs_;
  std::vector<Graph*> graphs_;
};

using Op = Definition<Node>;

}  // namespace kestrel::models::tflite
