// A model of either format, as graphs of instructions over numbered slots.
#pragma once

#include <list>
#include <map>
#include <memory>

#include "models/constants.h"
#include "models/work.h"
#include "runtime/function_ref.h"

namespace kestrel::models {

// The slot of an input that is left out, or of an output that nobody wants.
inline constexpr int kNone = -1;
inline constexpr int kMostOps = 1 << 18;
inline constexpr int kMostIterations = 1 << 20;
inline constexpr int kMostSparseElements = 1 << 26;

class Graph;
class Program;

struct Instruction {
  std::string label;
  Work work;
  Ints inputs;
  Ints outputs;
  std::vector<Graph*> graphs{};
  // In the place of work, for an instruction that loads one.
  std::shared_ptr<const Constant> constant{};
  bool widens = true;

  // Its inputs, and what its graphs read from outside. No constant is among them.
  Ints reads{};
  // The slots that have no use after it.
  Ints frees{};
  // Whether it has been seen to read data or to draw numbers, so that no replay can stand for it.
  bool is_surprising = false;
  // Whether it stands in a graph that may never be called.
  bool is_conditional = false;
};

class Replays;

class Graph {
 public:
  Graph(Program& program, Ints inputs);
  ~Graph();

  // Records or replays the instructions that lead to the `wanted` outputs, or to all.
  Tensors call(const Tensors& arguments, const Ints* wanted = nullptr);

  Program& program;
  Ints inputs;
  Ints outputs;
  std::list<Instruction> instructions;

 private:
  std::unique_ptr<Replays> replays_;
};

// Puts `label` before the message of an Error that `body` throws.
void within(const std::string& label, FunctionRef<void()> body);

class Program {
 public:
  struct Slot {
    Tensor value;
    int readers = 0;
    bool is_constant = false;
  };

  // ---- Building ----

  int new_slot();
  Ints new_slots(int count);
  int constant(In value);
  // It is read from the file only if something uses it.
  int constant(const std::shared_ptr<const Constant>& stored, bool widens = true);

  // `build` adds the instructions, and returns the slots of the outputs.
  Graph& graph(const Ints& inputs, FunctionRef<Ints()> build);

  // Adds it to the open graph. If all its inputs are constants, it is run once instead, at loading,
  // unless it has graphs or is surprising.
  void add(Instruction instruction);
  // The same for one output, whose slot it returns. The same function of the same constants is done
  // only once.
  int derive(const std::string& label, const Ints& inputs, Work work);

  // If that slot is a constant, it is held in just that form.
  void pack(int slot, WeightForm form) {
    if (slot != kNone) unpacked_.emplace_back(slot, form);
  }

  // Notes what the model needs and we lack, so that one message can list it all.
  void lack(const std::string& what);
  [[nodiscard]] bool is_supported() const { return missing_.empty(); }
  void require_supported() const;

  // Drops what no root needs, and works out how long each slot lives.
  void finish(std::span<Graph* const> roots);

  // ---- Loading and running ----

  // Reads the constants and computes what follows from them, for about that long. Returns whether
  // it is done.
  bool load(const Files& files, double milliseconds);

  // Runs the work, and fills the slots of its outputs.
  void perform(const Instruction& instruction);

  Slot& operator[](int slot) { return slots_[slot]; }
  [[nodiscard]] int slot_count() const { return static_cast<int>(slots_.size()); }

 private:
  void count();
  void prune(std::list<Instruction>& instructions);
  Ints place_frees(Graph& graph);
  bool load_first(const Files& files, double milliseconds);

  std::vector<Slot> slots_;
  std::list<Graph> graphs_;
  std::vector<Graph*> open_;
  int size_ = 0;
  std::string missing_;
  std::map<std::string, int> derived_;

  std::list<Instruction> loading_;
  std::vector<std::pair<int, WeightForm>> unpacked_;
  std::unique_ptr<ConstantReader> reader_;
  bool is_computing_ = false;
  // Why some constants could not be computed. A branch that is never taken may make no sense.
  std::map<int, std::string> failures_;
};

}  // namespace kestrel::models
