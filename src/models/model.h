// A model: its program, the ways to call it, and the state that it keeps between calls.
#pragma once

#include "models/program.h"

namespace kestrel::models {

struct Port {
  std::string name;
  const ElementType* type = nullptr;  // null for an output whose type the file leaves out
  bool has_shape = false;
  Ints shape{};
  std::vector<std::string> size_names{};
  float scale = 0;
  int zero_point = 0;
  // The constant that stands in for an input that is left out.
  int default_slot = kNone;
};

struct Signature {
  std::string name;
  // Its inputs and outputs are followed by the states.
  Graph* graph = nullptr;
  std::vector<Port> inputs{};
  std::vector<Port> outputs{};
  // The place of each of those ports among the graph's. Empty if that is their own.
  Ints input_places{};
  Ints output_places{};
};

class Model {
 public:
  Model(kestrel_format format, kestrel_reader reader, void* context, int64_t size);

  [[nodiscard]] kestrel_model_info describe() const;
  bool load(double milliseconds);
  // `deliver` gets the outputs. Only if it returns do the states change.
  void run(int number, const Tensors& inputs, const Ints& wanted,
           FunctionRef<void(const Tensors&)> deliver);
  void reset();

  // ---- What a format's parser fills in ----

  Files files;
  Program program;
  std::vector<Signature> signatures;
  // Gives the first values of the states, from no inputs. Null if there are none.
  Graph* first_states = nullptr;

 private:
  void publish();
  [[nodiscard]] Tensor admitted(const Port& port, In x);

  kestrel_format format_;
  bool is_loaded_ = false;
  int checked_files_ = 0;
  Tensors states_;

  // What `describe` points to.
  std::vector<kestrel_port> ports_;
  std::vector<kestrel_signature> descriptions_;
  std::vector<const char*> file_names_;
};

}  // namespace kestrel::models
