#include "graph/plan/builder.h"

#include <malloc.h>

#include <algorithm>

#include "graph/plan/arena.h"
#include "graph/plan/prepare.h"
#include "graph/plan/rules.h"
#include "graph/plan/schedule.h"
#include "kernels/growing.h"

namespace kestrel {
namespace {

using Home = Plan::Slot::Home;

// The slot of an operand that is not read.
constexpr int kNoSlot = 0;
// A guess at the short lists that a kernel holds.
constexpr int kListBytesPerKernel = 128;

template <class T>
int64_t bytes_of(std::vector<T>& list) {
  list.shrink_to_fit();
  return int64_t{sizeof(T)} * list.size();
}

class Builder {
 public:
  Builder(const Request& request, FindCallee find_callee, std::vector<StepLabel>* labels)
      : graph_(request.graph), draft_(request), find_callee_(find_callee), labels_(labels) {
    plan_.slots.reserve(2 * graph_.values.size() + 1);
    add_slot({Home::kNowhere, 0});
    plan_.reads_plain.resize(graph_.leaves.size());
  }

  PlanRef build(int64_t room) {
    apply_rules(draft_);
    find_skipped();
    const std::vector<Vertex*> order = schedule(draft_);
    plan_.steps.reserve(order.size());
    for (Vertex* vertex : order) {
      add(*vertex);
      if (plan_.table_bytes > room) return nullptr;
    }
    place();
    plan_.assumptions = std::move(draft_.assumptions);
    plan_.own_bytes += sizeof(Plan) + bytes_of(plan_.slots) + bytes_of(plan_.operands) +
                       sizeof(Plan::Step) * plan_.steps.capacity() +
                       sizeof(PackedInput) * plan_.packed_inputs.capacity() +
                       sizeof(Plan::Growth) * plan_.growths.capacity();
    return std::make_shared<const Plan>(std::move(plan_));
  }

 private:
  // One packed form of a vertex.
  struct PackedSlot {
    Packing packing;
    int slot;
    int earlier;  // another of the same vertex, or -1
  };

  // A value that outlives the plan but is not computed by it stays pending, and keeps its inputs.
  void find_skipped() {
    for (int index = static_cast<int>(graph_.members.size()) - 1; index >= 0; --index) {
      const Subgraph::Member& member = graph_.members[index];
      bool is_skipped = false;
      for (size_t i = 0; i < member.node->results().size(); ++i) {
        const Vertex& result = draft_.vertices()[member.first_result + i];
        is_skipped |= result.survives && result.uses == 0;
      }
      if (!is_skipped) continue;
      plan_.skipped.push_back(index);
      for (const int number : graph_.operands_of(member)) draft_.vertices()[number].survives = true;
    }
  }

  // From here on, `uses` counts the readers that are still to come.
  void add(Vertex& vertex) {
    if (vertex.as<op::Call>()) {
      add_call(vertex);
    } else if (vertex.as<op::LaterResult>()) {
      --vertex.inputs[0].source->uses;
    } else {
      add_kernel(vertex);
    }
    if (!vertex.survives) return;
    Plan::Slot& slot = plan_.slots[vertex.slot];
    const bool overwrites = slot.home == Home::kInput;
    plan_.outputs.push_back(
        {vertex.number, overwrites ? static_cast<int>(slot.place) : -1, vertex.growth});
    if (overwrites) return;
    plan_.output_bytes += slot.bytes;
    slot = {Home::kOutput, std::ssize(plan_.outputs) - 1};
  }

  void add_kernel(Vertex& vertex) {
    KernelPtr kernel = prepare(vertex);
    std::vector<int> operands(vertex.inputs.size(), -1);
    for (const auto& [index, packing, is_appended] : kernel->packed_inputs) {
      const int slot = packed_slot(vertex.inputs[index], packing);
      (is_appended ? operands.emplace_back() : operands[index]) = slot;
    }
    kernel->packed_inputs = std::vector<PackedInput>();
    take_inputs(vertex, operands);
    const int input_count = static_cast<int>(operands.size());
    operands.push_back(vertex.slot = result_slot(vertex));
    if (const auto* append = vertex.as<op::Append>()) {
      let_grow(vertex, GrowingRows::of(vertex.dtype, vertex.shape, append->axis).packing(),
               input_count > 1 ? operands[1] : kNoSlot);
    }
    for (int i = 1; i < vertex.result_count; ++i) operands.push_back(add_result(vertex, i));
    if (labels_ != nullptr) labels_->push_back(label_of(vertex, *kernel));
    add_step(std::move(kernel), nullptr, operands, input_count);
    if (vertex.as<op::CheckIndices>()) add_check(vertex);
  }

  void add_call(Vertex& vertex) {
    Node& node = *graph_.members[vertex.member].node;
    const std::vector<int>& numbers = vertex.as<op::Call>()->body->output_numbers;
    const size_t first_label = labels_ != nullptr ? labels_->size() : 0;
    const PlanRef callee = find_callee_(node);
    const size_t end_label = labels_ != nullptr ? labels_->size() : 0;
    std::vector<int> operands;
    for (const bool is_read : callee->reads_plain) operands.push_back(is_read ? -1 : kNoSlot);
    for (const auto& [index, packing, is_appended] : callee->packed_inputs) {
      operands.push_back(packed_slot(vertex.inputs[index], packing));
    }
    take_inputs(vertex, operands);
    // That packing runs before the callee.
    if (labels_ != nullptr) {
      std::rotate(labels_->begin() + first_label, labels_->begin() + end_label, labels_->end());
    }
    const int input_count = static_cast<int>(operands.size());
    for (const Plan::Output& output : callee->outputs) {
      const int index = std::ranges::find(numbers, output.number) - numbers.begin();
      operands.push_back(add_result(vertex, index));
      if (output.growth < 0) continue;
      const auto& [packing, past] = callee->growths[output.growth];
      let_grow(draft_.vertices()[vertex.number + index], packing,
               past < 0 ? kNoSlot : operands[callee->reads_plain.size() + past]);
    }
    add_step(nullptr, callee, operands, input_count);
    if (!callee->checks.empty()) add_check(vertex);
  }

  // Weights that are only read packed need not be there in any other form.
  void take_inputs(const Vertex& vertex, std::vector<int>& operands) {
    for (size_t i = 0; i < vertex.inputs.size(); ++i) {
      if (operands[i] < 0) operands[i] = slot_of(*vertex.inputs[i].source);
      --vertex.inputs[i].source->uses;
    }
  }

  void add_step(KernelPtr kernel, PlanRef callee, std::span<const int> operands, int input_count) {
    const int64_t scratch = kernel ? kernel->scratch.bytes
                                   : Buffer::footprint(sizeof(Plan::Cursor)) + callee->arena_bytes;
    plan_.table_bytes += kernel ? kernel->table_bytes : callee->table_bytes;
    plan_.kernel_count += kernel ? 1 : callee->kernel_count;
    if (kernel) {
      plan_.own_bytes +=
          kernel->table_bytes + malloc_usable_size(kernel.get()) + kListBytesPerKernel;
    }
    const int count = static_cast<int>(operands.size());
    most_operands_ = std::max(most_operands_, count + 1);
    plan_.steps.push_back({std::move(kernel), std::move(callee),
                           static_cast<int>(plan_.operands.size()), input_count,
                           count - input_count, 0});
    for (const int slot : operands) plan_.operands.push_back(slot);
    plan_.operands.push_back(scratch > 0 ? add_slot({Home::kArena, -1, scratch}) : kNoSlot);
  }

  void add_check(const Vertex& vertex) {
    plan_.steps.back().check = static_cast<int>(plan_.checks.size());
    plan_.checks.push_back(vertex.member);
  }

  int add_slot(const Plan::Slot& slot) {
    plan_.slots.push_back(slot);
    return static_cast<int>(plan_.slots.size()) - 1;
  }

  int add_result(const Vertex& first, int index) {
    Vertex& result = draft_.vertices()[first.number + index];
    return result.slot = add_slot({Home::kArena, -1, result.bytes()});
  }

  // The vertex's new slot gets it in that form, as a continuation of the slot `past`.
  void let_grow(Vertex& vertex, const Packing& packing, int past) {
    plan_.slots[vertex.slot].bytes = packing.bytes;
    const Plan::Slot& from = plan_.slots[past];
    const auto input = from.home == Home::kInput ? from.place - std::ssize(graph_.leaves) : -1;
    vertex.growth = static_cast<int>(plan_.growths.size());
    plan_.growths.push_back({packing, static_cast<int>(input)});
    note_packed(vertex, packing, vertex.slot);
  }

  int slot_of(Vertex& vertex) {
    if (vertex.slot < 0) {
      vertex.slot = add_slot({Home::kInput, vertex.leaf});
      plan_.reads_plain[vertex.leaf] = true;
    } else if (vertex.growth >= 0) {
      const Packing& packing = plan_.growths[std::exchange(vertex.growth, -1)].packing;
      const std::array operands{vertex.slot, add_slot({Home::kArena, -1, vertex.bytes()})};
      const auto unpack = [packing](const Operands& io) {
        packing.unpack(packing.key, io.in(0), io.out());
      };
      if (labels_ != nullptr) labels_->push_back(packing_label(vertex.shape, "unpack cache"));
      add_step(make_kernel(unpack), nullptr, operands, 1);
      vertex.slot = operands[1];
    }
    return vertex.slot;
  }

  int packed_slot(const Edge& edge, const Packing& packing) {
    Vertex& weights = *edge.source;
    for (int form = weights.packed; form >= 0; form = packed_[form].earlier) {
      if (packed_[form].packing == packing) return packed_[form].slot;
    }
    if (weights.op == nullptr &&
        (weights.survives || weights.keeps_packing || GrowingRows::is_growing(packing))) {
      const auto place = graph_.leaves.size() + plan_.packed_inputs.size();
      plan_.packed_inputs.push_back({weights.leaf, packing});
      return note_packed(weights, packing, add_slot({Home::kInput, place}));
    }
    const std::array operands{slot_of(weights), add_slot({Home::kArena, -1, packing.bytes})};
    const auto pack = [packing](const Operands& io) { packing.pack(packing.key, io); };
    if (labels_ != nullptr) labels_->push_back(packing_label(edge.shape));
    add_step(make_kernel(pack, {packing.scratch_bytes}), nullptr, operands, 1);
    return note_packed(weights, packing, operands[1]);
  }

  int note_packed(Vertex& vertex, const Packing& packing, int slot) {
    packed_.push_back({packing, slot, std::exchange(vertex.packed, std::ssize(packed_))});
    return slot;
  }

  // Elementwise ops work in place on an input that dies with them.
  int result_slot(const Vertex& vertex) {
    const auto is_free = [&](const Edge& edge) {
      const Vertex& input = *edge.source;
      return input.uses == 0 && !input.survives && input.count == vertex.count &&
             input.bytes() == vertex.bytes();
    };
    const bool elementwise = vertex.as<op::Elementwise>() || vertex.as<op::ElementwiseGroup>();
    const auto input =
        elementwise ? std::ranges::find_if(vertex.inputs, is_free) : vertex.inputs.end();
    if (input == vertex.inputs.end()) return add_slot({Home::kArena, -1, vertex.bytes()});
    if (input->source->op == nullptr) {
      plan_.overwrites.push_back({input->source->leaf, static_cast<int>(plan_.steps.size())});
    }
    return input->source->slot;
  }

  // Until the end, the place of a slot in the arena is the number of its lifetime.
  void place() {
    std::vector<Lifetime> lifetimes;
    lifetimes.reserve(plan_.slots.size());
    for (int index = 0; index < std::ssize(plan_.steps); ++index) {
      const Plan::Step& step = plan_.steps[index];
      for (const int number : std::span(&plan_.operands[step.first_operand],
                                        step.input_count + step.result_count + 1)) {
        auto& [home, place, bytes] = plan_.slots[number];
        if (home != Home::kArena) continue;
        if (place < 0) {
          place = std::ssize(lifetimes);
          lifetimes.push_back({index, index, Buffer::footprint(bytes)});
        }
        lifetimes[place].last_step = index;
      }
    }
    const int64_t pointer_bytes = Buffer::footprint(int64_t{sizeof(void*)} * most_operands_);
    plan_.arena_bytes = pointer_bytes + lay_out_arena(lifetimes);
    for (auto& [home, place, bytes] : plan_.slots) {
      if (home == Home::kArena && place >= 0) place = pointer_bytes + lifetimes[place].offset;
    }
  }

  const Subgraph& graph_;
  Draft draft_;
  FindCallee find_callee_;
  std::vector<StepLabel>* labels_;
  Plan plan_;
  std::vector<PackedSlot> packed_;
  int most_operands_ = 0;
};

PlanRef build_with_labels(const Request& request, std::vector<StepLabel>& labels) {
  const auto build_callee = [&](Node& call) { return build_with_labels(Request(call), labels); };
  return build_plan(request, INT64_MAX, build_callee, &labels);
}

}  // namespace

PlanRef build_plan(const Request& request, int64_t room, FindCallee find_callee,
                   std::vector<StepLabel>* labels) {
  return Builder(request, find_callee, labels).build(room);
}

std::vector<StepLabel> label_steps(const Request& request) {
  std::vector<StepLabel> labels;
  build_with_labels(request, labels);
  return labels;
}

}  // namespace kestrel
