// The tensors of one subgraph. A quantized one is offered as its stored integers and as real
// numbers. Each form gets its slot when it is first asked for.
#pragma once

#include "models/model.h"
#include "models/tflite/form.h"
#include "models/tflite/table.h"

namespace kestrel::models::tflite {

enum class As : uint8_t { kStored, kReal };

template <class List>
auto& entry(List& list, int index) {
  if (index < 0 || index >= std::ssize(list)) fail("it is damaged: an index is out of range.");
  return list[index];
}

struct Operand {
  [[nodiscard]] Ints shape() const;
  [[nodiscard]] Port port() const;
  // From now on, it is what this slot holds in that form.
  void assign(int slot, As as);

  Table table;
  std::string name;
  Form form;
  // Where its elements lie in the file. The length is 0 unless it is a constant.
  Table::Extent data{};
  std::array<int, 2> slots{kNone, kNone};
  // Of a matrix with blocks along its rows: their length, and the slots of its integers, scales and
  // zero points.
  int block = 0;
  Ints block_slots{};
  bool is_resource = false;
  // The state that a resource names.
  int state = -1;
};

// What the subgraphs share.
struct Storage {
  Model& model;
  std::vector<Table> buffers;
  // The slots of constants, by where they lie and how they are read.
  std::map<std::string, int> constants{};
};

class Operands {
 public:
  Operands(Storage& storage, const Table& subgraph);

  Operand& operator[](int index) { return entry(operands_, index); }
  [[nodiscard]] int size() const { return static_cast<int>(operands_.size()); }

  // kNone for a resource.
  int slot_of(Operand& operand, As as);

 private:
  [[nodiscard]] Operand describe(const Table& tensor) const;
  void load(Operand& operand);

  Storage& storage_;
  Program& program_;
  std::vector<Operand> operands_;
};

}  // namespace kestrel::models::tflite
