// From the bytes of an ONNX file to a model's program.
#pragma once

#include <deque>

#include "models/onnx/node.h"

namespace kestrel::models::onnx {

void parse(FileImage& image, Model& model);

class Parser {
 public:
  Parser(const Message& file, Model& model);

  void add_main_graph();
  Subgraph subgraph(const Message& graph);

  int slot_for(const std::shared_ptr<const Constant>& constant);
  int unwidened(int slot);
  // Those of kNone are empty.
  Facts& facts(int slot);

  Model& model;

 private:
  // What a name stands for. An initializer gets its slot when it is first read.
  struct Binding {
    enum class Kind : uint8_t { kSlot, kInitializer, kSparse };
    Kind kind;
    int slot = kNone;
    std::optional<Message> tensor{};
  };
  // A graph, or a call of a function, which sees no names but its own.
  struct Scope {
    std::map<std::string_view, Binding> names;
    bool is_function = false;
    int opset = 0;
    // Of the innermost call.
    std::vector<Attribute> arguments{};
  };

  Scope& open_graph(const Message& graph);
  int add_input(std::string_view name, const Port& port);
  int opset_in(const Message& owner, int field, int fallback);
  void add_nodes(const std::vector<Message>& nodes);
  void add_node(const Message& message);
  Ints add_op(Node& node, const Op& op, const std::vector<std::string_view>& names);
  Ints inline_call(const Message& function, const Ints& inputs, std::vector<Attribute> attributes);
  int slot_of(std::string_view name, const std::string& reader);

  Message file_;
  std::map<std::string, Message> functions_;
  std::list<Scope> scopes_;
  std::deque<Facts> facts_;
  std::map<int, int> unwidened_;
  int node_count_ = 0;
};

}  // namespace kestrel::models::onnx
