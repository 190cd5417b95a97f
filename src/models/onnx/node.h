// One node, as an op's definition sees it while the model is opened.
#pragma once

#include "models/model.h"
#include "models/onnx/message.h"

namespace kestrel::models::onnx {

class Parser;

// What is known of a slot at that time. Its numbers are other slots.
struct Facts {
  // If it is read from the file.
  std::shared_ptr<const Constant> constant;
  // Of its own type, if that is declared.
  int bits = 0;
  DType dtype = kFloat32;
  // Whether it has one element.
  bool is_scalar = false;

  // Of a tensor whose axes were reversed: that tensor.
  int transposed = kNone;

  // Of floats from DequantizeLinear: its input, its zero point, and its scale along `axis`, for
  // each `block` if that is not 0.
  int quantized = kNone;
  int zero = kNone;
  int scale = kNone;
  int axis = 0;
  int block = 0;

  // Of floats that are `sums` of bytes, channels-last, times `factor`, plus a real `bias`.
  int sums = kNone;
  int factor = kNone;
  int bias = kNone;
  bool is_image = false;  // whether they are then made channels-first

  // Of float32 that is widened from float16: that, as a model takes or gives it.
  int narrow = kNone;
};

struct Attribute {
  std::string_view name;
  Message message;
};

struct Subgraph {
  Graph* graph;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
};

class Node {
 public:
  Node(Parser& parser, std::string_view op, std::string label, std::vector<Attribute> attributes);

  // ---- Attributes. Each can be taken once, and one that is left is refused. ----

  int integer(const char* name);
  int integer(const char* name, int fallback);
  bool flag(const char* name, bool fallback = false);
  float real(const char* name, float fallback);
  std::string_view text(const char* name, std::string_view fallback = "");
  // These are empty if it is absent.
  Ints ints(const char* name);
  // It may also be a list of integers, or a tensor whose name ends in "_as_tensor".
  std::vector<double> reals(const char* name);
  std::vector<std::string_view> texts(const char* name);
  // The slot of a tensor, dense or sparse, or kNone.
  int tensor(const char* name);
  Subgraph graph(const char* name);
  // The place of a string among some words, of which the first is the default.
  int choice(const char* name, std::string_view words);
  // The type that a code names, or null.
  const ElementType* type(const char* name);

  [[nodiscard]] bool has(std::string_view name) const;
  // For those that have no effect here.
  void ignore(std::string_view names);
  void lack(const std::string& what) const;

  // ---- Slots ----

  // kNone if it is left out.
  [[nodiscard]] int input(int place) const { return inputs.at_or(place, kNone); }
  [[nodiscard]] Facts& facts(int slot) const;
  [[nodiscard]] int constant(In value) const;
  [[nodiscard]] Program& program() const;
  // The slot of what `work` makes of some others. Of constants, that is done once, at loading.
  [[nodiscard]] int derive(const Ints& slots, Work work) const;
  [[nodiscard]] Ints derive(const Ints& slots, int count, Work work) const;
  // Replaces an input by what `work` makes of it.
  void prepare(int place, Work work);
  // A constant as it is stored, without widening.
  [[nodiscard]] int unwidened(int slot) const;
  // For a definition that has derived its outputs, and so has no work of its own.
  Work gives(Ints slots);

  // Tells the work what the definition has seen so far, from which its state follows.
  [[nodiscard]] Work signed_off(Work work) const;

  // After the definition.
  void close() const;

  std::string_view op;
  std::string label;
  int opset = 0;
  int code = 0;  // from its row of the table
  Ints inputs;
  int output_count = 0;  // up to the last that is wanted
  Ints outputs;
  std::vector<Graph*> graphs;
  bool is_random = false;

 private:
  std::optional<Message> take(std::string_view name, int kind);
  [[noreturn]] void absent(const char* name) const;

  void note(uint64_t seen) const;

  Parser& parser_;
  // A hash of the attributes that were taken, unless the definition has seen more than it tells.
  mutable uint64_t seen_ = 0;
  mutable bool is_opaque_ = false;
  std::vector<Attribute> unread_;
};

using Op = Definition<Node>;

}  // namespace kestrel::models::onnx
