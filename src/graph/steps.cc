#include "graph/steps.h"

#include <algorithm>
#include <new>

#include "graph/engine.h"
#include "graph/prepare.h"
#include "graph/schedule.h"

namespace kestrel {
namespace {

struct Builder {
  // From here on, `uses` counts the readers that are still to come.
  void add_step(Vertex& vertex) {
    KernelPtr kernel = prepare(vertex);
    inputs.assign(vertex.inputs.size(), -1);
    for (const auto& [index, packing, is_appended] : kernel->packed_inputs) {
      const int slot = packed_slot(vertex.inputs[index], packing);
      (is_appended ? inputs.emplace_back() : inputs[index]) = slot;
    }
    // Weights that are only read packed need not be there in any other form.
    for (size_t i = 0; i < vertex.inputs.size(); ++i) {
      if (inputs[i] < 0) inputs[i] = slot_of(*vertex.inputs[i].source);
      --vertex.inputs[i].source->uses;
    }
    vertex.slot = result_slot(vertex);
    if (vertex.survives) steps.survivors.push_back(&vertex);
    if (profile != nullptr) kernel = profile->timed(std::move(kernel), vertex);
    plan.add_step(std::move(kernel), inputs, vertex.slot);
  }

  int slot_of(Vertex& vertex) {
    if (vertex.slot < 0) {
      vertex.slot = plan.borrow();
      steps.given.push_back(&vertex);
    }
    return vertex.slot;
  }

  int packed_slot(const Edge& edge, const Packing& packing) {
    Vertex& weights = *edge.source;
    if (weights.op == nullptr) {
      if (const std::optional<int> slot = find_packed(weights, packing)) return *slot;
    }
    for (const Steps::NewPacking& earlier : steps.packings) {
      if (earlier.weights == &weights && earlier.packing == packing) return earlier.slot;
    }
    const int plain = slot_of(weights);
    const int slot = plan.add_slot(packing.bytes);
    steps.packings.push_back({&weights, packing, slot});
    const auto pack = [packing](const Operands& operands) { packing.pack(packing.key, operands); };
    KernelPtr kernel = make_kernel(pack, {packing.scratch_bytes});
    if (profile != nullptr) kernel = profile->timed_packing(std::move(kernel), edge.shape);
    plan.add_step(std::move(kernel), {&plain, 1}, slot);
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
    if (input == vertex.inputs.end()) return plan.add_slot(vertex.bytes());
    if (input->source->op == nullptr)
      steps.overwrites.push_back({input->source, plan.step_count()});
    return input->source->slot;
  }

  Plan& plan;
  FindPacked find_packed;
  Profile* profile;
  Steps steps{};
  std::vector<int> inputs{};
};

}  // namespace

Steps add_steps(Draft& draft, Plan& plan, int64_t room, FindPacked find_packed) {
  Builder builder{plan, find_packed, engine().profile.get()};
  if (builder.profile != nullptr) builder.profile->note_fusions(draft);
  for (Vertex* vertex : schedule(draft)) {
    builder.add_step(*vertex);
    if (plan.bytes() > room) throw std::bad_alloc();
  }
  return std::move(builder.steps);
}

}  // namespace kestrel
