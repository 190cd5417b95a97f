// From the bytes of a TFLite file to a model's program. The model's states are its resource
// variables, and then the variable tensors of its main subgraph. Every graph takes and gives them
// all.
#pragma once

#include "models/tflite/node.h"

namespace kestrel::models::tflite {

void parse(FileImage& image, Model& model);

class Parser {
 public:
  Parser(const Table& file, Model& model);

  void add_signatures();

  // For control flow. It takes and gives real numbers. `resources` has the state that each of its
  // inputs names, or -1.
  Graph& subgraph(int index, const Ints& resources);
  // Adds its ops to the open graph, and returns the slots of its outputs.
  Ints add_inline(int index, const Ints& inputs, const Ints& resources, Ints& states);
  int state_named_by(const Table& options);

  Program& program;

 private:
  void find_states();
  const Signature& root(int index);
  Ints add_body(int index, Frame& frame, const Ints& inputs, As as);
  void add_operator(const Table& op, Frame& frame);

  Table file_;
  Model& model_;
  Storage storage_;
  std::vector<Table> subgraphs_;
  std::vector<std::string> op_names_;

  std::map<std::string, int> resources_;
  Ints variables_;
  Ints initializers_;
  std::map<int, Signature> roots_;
  int depth_ = 0;
  int op_count_ = 0;
};

}  // namespace kestrel::models::tflite
