#include "models/program.h"

#include <emscripten/emscripten.h>

#include <algorithm>

#include "models/replays.h"

namespace kestrel::models {
namespace {

// An op may become several instructions.
constexpr int kMostInstructions = 8 * kMostOps;
constexpr size_t kDeepestGraph = 32;

}  // namespace

void within(const std::string& label, FunctionRef<void()> body) {
  try {
    body();
  } catch (const Error& error) {
    const std::string cause = failure_cause();
    (error.kind == Error::Kind::kLimit ? fail_limit : fail)("%.200s: %s", label.c_str(),
                                                            cause.c_str());
  }
}

Graph::Graph(Program& owner, Ints slots) : program(owner), inputs(std::move(slots)) {}
Graph::~Graph() = default;

Tensors Graph::call(const Tensors& arguments, const Ints* wanted) {
  if (arguments.size() != inputs.size()) {
    fail("a graph takes %d inputs, but got %d.", inputs.size(), arguments.size());
  }
  if (!replays_) replays_ = std::make_unique<Replays>(*this);
  return replays_->call(arguments, wanted != nullptr ? *wanted : Ints::up_to(outputs.size()));
}

int Program::new_slot() {
  slots_.emplace_back();
  return slot_count() - 1;
}

Ints Program::new_slots(int count) {
  Ints slots = Ints::filled(count, 0);
  for (int& slot : slots) slot = new_slot();
  return slots;
}

int Program::constant(In value) {
  slots_.push_back({value, 0, true});
  return slot_count() - 1;
}

int Program::constant(const std::shared_ptr<const Constant>& stored, bool widens) {
  const int slot = new_slot();
  add({"the constant '" + stored->name + "'", {}, {}, {slot}, {}, stored, widens});
  return slot;
}

void Program::count() {
  if (++size_ > kMostInstructions) fail_limit("it has more than the limit of %d ops.", kMostOps);
}

Graph& Program::graph(const Ints& inputs, FunctionRef<Ints()> build) {
  if (open_.size() == kDeepestGraph) {
    fail_limit("its graphs nest deeper than the limit of %zu.", kDeepestGraph);
  }
  count();
  Graph& graph = graphs_.emplace_back(*this, inputs);
  open_.push_back(&graph);
  graph.outputs = build();
  open_.pop_back();
  for (const int slot : graph.outputs) {
    if (slot != kNone) ++slots_[slot].readers;
  }
  return graph;
}

void Program::add(Instruction instruction) {
  count();
  bool is_constant = instruction.graphs.empty() && !instruction.is_surprising;
  for (const int slot : instruction.inputs) {
    if (slot == kNone) continue;
    ++slots_[slot].readers;
    is_constant &= slots_[slot].is_constant;
  }
  for (const int slot : instruction.outputs) {
    if (slot != kNone) slots_[slot].is_constant = is_constant;
  }
  instruction.is_conditional = open_.size() > 1;
  (is_constant ? loading_ : open_.back()->instructions).push_back(std::move(instruction));
}

int Program::derive(const std::string& label, const Ints& inputs, Work work) {
  const auto is_constant = [&](int slot) { return slot == kNone || slots_[slot].is_constant; };
  const int slot = new_slot();
  if (work.identity() != 0 && std::ranges::all_of(inputs, is_constant)) {
    const Ints words = inputs + Ints{static_cast<int>(work.identity())};
    const std::string key(reinterpret_cast<const char*>(words.begin()), sizeof(int) * words.size());
    if (const int first = derived_.emplace(key, slot).first->second; first != slot) return first;
  }
  add({label, std::move(work), inputs, {slot}});
  return slot;
}

void Program::lack(const std::string& what) {
  // A message holds 1,023 letters.
  constexpr size_t kLongestList = 800;
  const std::string item = "; " + what.substr(0, 100);
  if (missing_.size() > kLongestList || (missing_ + ";").find(item + ";") != std::string::npos)
    return;
  missing_ += item;
  if (missing_.size() > kLongestList) missing_ += "; and perhaps more";
}

void Program::require_supported() const {
  if (!missing_.empty()) fail("it needs what is not supported: %s.", missing_.c_str() + 2);
}

// An op may offer its result in several forms, since those that nothing reads cost nothing.
void Program::prune(std::list<Instruction>& instructions) {
  const auto is_read = [&](int slot) { return slot != kNone && slots_[slot].readers > 0; };
  for (auto next = instructions.end(); next != instructions.begin();) {
    const Instruction& instruction = *--next;
    const bool is_needed = std::ranges::any_of(instruction.outputs, is_read);
    for (Graph* graph : instruction.graphs) {
      for (const int slot : is_needed ? Ints() : graph->outputs) {
        if (slot != kNone) --slots_[slot].readers;
      }
      prune(graph->instructions);
    }
    if (is_needed) continue;
    for (const int slot : instruction.inputs) {
      if (slot != kNone) --slots_[slot].readers;
    }
    next = instructions.erase(next);
  }
}

// Returns the slots that the graph reads from outside.
Ints Program::place_frees(Graph& graph) {
  std::map<int, Instruction*> last_uses;
  for (const int slot : graph.inputs) last_uses[slot] = nullptr;
  Ints outer;
  const auto use = [&](int slot, Instruction* user) {
    if (slot == kNone || slots_[slot].is_constant) return;
    if (user != nullptr) user->reads.push_back(slot);
    const auto own = last_uses.find(slot);
    own != last_uses.end() ? void(own->second = user) : outer.push_back(slot);
  };
  for (Instruction& instruction : graph.instructions) {
    for (const int slot : instruction.inputs) use(slot, &instruction);
    for (Graph* inner : instruction.graphs) {
      for (const int slot : place_frees(*inner)) use(slot, &instruction);
    }
    for (const int slot : instruction.outputs) last_uses[slot] = &instruction;
  }
  for (const int slot : graph.outputs) use(slot, nullptr);
  for (const auto& [slot, user] : last_uses) {
    if (slot != kNone && user != nullptr) user->frees.push_back(slot);
  }
  return outer;
}

void Program::finish(std::span<Graph* const> roots) {
  derived_.clear();
  for (Graph* root : roots) prune(root->instructions);
  prune(loading_);
  for (Slot& slot : slots_) {
    if (slot.readers == 0) slot.value = {};
  }
  for (Graph* root : roots) place_frees(*root);
}

void Program::perform(const Instruction& instruction) {
  within(instruction.label, [&] {
    Tensors inputs;
    for (const int slot : instruction.inputs) {
      if (!failures_.empty() && failures_.contains(slot)) fail("%s", failures_[slot].c_str());
      inputs.push_back(slot == kNone ? Tensor() : slots_[slot].value);
    }
    const Tensors results = instruction.work(inputs);
    for (int i = 0; i < instruction.outputs.size(); ++i) {
      if (instruction.outputs[i] == kNone) continue;
      if (i >= results.size()) fail("it has no output %d.", i);
      slots_[instruction.outputs[i]].value = results[i];
    }
  });
}

// Returns whether the first instruction is done.
bool Program::load_first(const Files& files, double milliseconds) {
  const Instruction& first = loading_.front();
  if (first.constant) {
    if (!reader_) reader_ = std::make_unique<ConstantReader>(*first.constant, first.widens);
    if (!reader_->read_piece(files)) return false;
    slots_[first.outputs[0]].value = std::exchange(reader_, nullptr)->tensor;
    return true;
  }
  try {
    if (!is_computing_) perform(first);
    is_computing_ = true;
    for (const int slot : first.outputs) {
      if (slot == kNone || slots_[slot].readers == 0 || !slots_[slot].value.is_plain()) continue;
      bool is_done = false;
      check(kestrel_compute_some(slots_[slot].value.handle(), milliseconds, &is_done));
      if (!is_done) return false;
    }
  } catch (const Error&) {
    if (!first.is_conditional) throw;
    for (const int slot : first.outputs) {
      if (slot != kNone) failures_[slot] = failure_cause();
    }
  }
  is_computing_ = false;
  return true;
}

bool Program::load(const Files& files, double milliseconds) {
  const double deadline = emscripten_get_now() + milliseconds;
  // A clock may stand still within one turn of the host.
  int turns = saturated(256 * milliseconds + 1);
  for (double left = milliseconds; !loading_.empty(); left = deadline - emscripten_get_now()) {
    if (left < 0 || turns-- == 0) return false;
    if (!load_first(files, std::max(left, 0.01))) continue;
    for (const int slot : loading_.front().inputs) {
      if (slot != kNone && --slots_[slot].readers == 0) slots_[slot].value = {};
    }
    loading_.pop_front();
  }
  for (; !unpacked_.empty(); unpacked_.pop_back()) {
    const double left = deadline - emscripten_get_now();
    const auto [slot, form] = unpacked_.back();
    if (left < 0 || turns-- == 0 || !slots_[slot].value.pack(form, left)) return false;
  }
  for (Slot& slot : slots_) {
    if (slot.readers == 0) slot.value = {};
    slot.value.allow_packing_in_place();
  }
  return true;
}

}  // namespace kestrel::models
