// Some nodes and all their ancestors, numbered. It owns none of them.
#pragma once

#include "graph/record/key.h"
#include "graph/record/node.h"

namespace kestrel {

struct Subgraph {
  struct Member {
    Node* node;
    int first_result;   // its results have consecutive numbers
    int first_operand;  // in `operands`
  };

  // It follows only symbolic nodes, or only the others.
  explicit Subgraph(bool is_symbolic = false) : is_symbolic(is_symbolic) {}

  // Both add what is missing of the ancestors. No other subgraph may grow between two calls. The
  // first returns the value's number.
  int add(Value& value);
  void add(Node& node);

  // The numbers of a member's inputs.
  [[nodiscard]] std::span<const int> operands_of(const Member& member) const {
    return {operands.data() + member.first_operand, member.node->inputs.size()};
  }
  [[nodiscard]] int64_t cycles() const;

  bool is_symbolic;
  // By number. Null for a result that is stored or gone.
  std::vector<Value*> values;
  // The numbers of the values that no member gives, in ascending order.
  std::vector<int> leaves;
  // Each comes after those that it reads.
  std::vector<Member> members;
  std::vector<int> operands;
  // Whether a leaf is pending on the plan in the background.
  bool meets_running = false;

 private:
  [[nodiscard]] bool contains(const Value& value) const;
  // Adds a leaf, and returns the node of any other value that is missing.
  Node* meet(Value& value);
  void append(Node& node);
};

// Appends the op, the shapes in which it reads, and the dtypes and shapes of its results.
void encode(Node& node, Key& key);

}  // namespace kestrel
