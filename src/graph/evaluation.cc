#include "graph/evaluation.h"

#include <algorithm>
#include <new>

#include "graph/prepare.h"
#include "graph/rules.h"
#include "graph/schedule.h"

namespace kestrel {

Evaluation::Evaluation(std::span<Value* const> values, bool store_held, int64_t room) {
  Draft draft(values, store_held);
  apply_rules(draft);
  find_survivors(draft);
  for (Vertex* vertex : schedule(draft)) {
    add_step(*vertex);
    if (plan_.bytes() > room) throw std::bad_alloc();
  }
  plan_.place();
  int64_t bytes = plan_.bytes();
  for (const NewPacking& packing : packings_) {
    if (packing.cache_in != nullptr) bytes -= packing.packed->packing.bytes;
  }
  if (bytes > room) throw std::bad_alloc();
  plan_.allocate();
}

// A value that outlives the plan but is not computed by it stays pending, and keeps its inputs.
void Evaluation::find_survivors(Draft& draft) {
  for (auto vertex = draft.vertices().rbegin(); vertex != draft.vertices().rend(); ++vertex) {
    if (!vertex->survives || vertex->op == nullptr || vertex->uses > 0) continue;
    skipped_.push_back(vertex->origin);
    for (const Tensor& input : vertex->origin->node()->inputs) {
      draft.vertex_of(*input.value).survives = true;
    }
  }
}

// From here on, `uses` counts the readers that are still to come.
void Evaluation::add_step(Vertex& vertex) {
  KernelPtr kernel = prepare(vertex);
  step_inputs_.clear();
  for (const Edge& edge : vertex.inputs) {
    step_inputs_.push_back(slot_of(*edge.source));
    --edge.source->uses;
  }
  for (const auto& [index, packing] : kernel->packed_inputs) {
    step_inputs_[index] = packed_slot(*vertex.inputs[index].source, packing);
  }
  vertex.slot = result_slot(vertex);
  if (vertex.survives) results_.push_back({vertex.origin, vertex.slot});
  plan_.add_step(std::move(kernel), step_inputs_, vertex.slot);
}

int Evaluation::slot_of(Vertex& vertex) {
  if (vertex.slot < 0) {
    vertex.slot = plan_.borrow(vertex.origin->data());
    inputs_.emplace_back(vertex.origin, vertex.slot);
  }
  return vertex.slot;
}

int Evaluation::packed_slot(Vertex& weights, const Packing& packing) {
  if (weights.op == nullptr) {
    if (auto packed = weights.origin->weight_cache.find(packing)) {
      return plan_.borrow(cached_.emplace_back(std::move(packed))->elements.as());
    }
  }
  for (const NewPacking& earlier : packings_) {
    if (earlier.weights == &weights && earlier.packed->packing == packing) return earlier.slot;
  }
  const int slot = plan_.add_slot(packing.bytes);
  if (weights.survives) plan_.keep(slot);
  packings_.push_back({&weights, slot, std::make_shared<PackedWeights>(packing),
                       weights.survives ? weights.origin : nullptr});
  const auto pack = [packing](const Operands& operands) { packing.pack(packing.key, operands); };
  plan_.add_step(make_kernel(pack, {packing.scratch_bytes}), {&weights.slot, 1}, slot);
  return slot;
}

// Elementwise ops work in place on an input that dies with them.
int Evaluation::result_slot(const Vertex& vertex) {
  const auto is_free = [&](const Edge& edge) {
    const Vertex& input = *edge.source;
    return input.uses == 0 && !input.survives && input.count == vertex.count &&
           input.bytes() == vertex.bytes();
  };
  const bool elementwise = vertex.as<op::Elementwise>() || vertex.as<op::ElementwiseGroup>();
  const auto input =
      elementwise ? std::ranges::find_if(vertex.inputs, is_free) : vertex.inputs.end();
  const int slot =
      input != vertex.inputs.end() ? input->source->slot : plan_.add_slot(vertex.bytes());
  if (input != vertex.inputs.end() && input->source->op == nullptr) {
    overwrites_.push_back({input->source->origin, plan_.step_count()});
  }
  if (vertex.survives) plan_.keep(slot);
  return slot;
}

void Evaluation::run() {
  for (int finished = 0; (finished = plan_.run()) < plan_.step_count();) {
    for (const auto [value, step] : overwrites_) value->is_lost = step <= finished;
    for (const Overwrite& overwrite : overwrites_) overwrite.value->require_intact();
  }
}

void Evaluation::commit() noexcept {
  for (Value* value : skipped_) value->node()->entry.state = Backlog::State::kSkipped;
  for (NewPacking& packing : packings_) {
    if (packing.cache_in == nullptr) continue;
    packing.packed->elements = plan_.take(packing.slot);
    packing.cache_in->weight_cache.add(std::move(packing.packed));
  }
  for (const auto [value, slot] : results_) {
    Buffer elements = plan_.take(slot);
    if (!elements) {
      const auto overwritten =
          std::ranges::lower_bound(inputs_, slot, {}, &std::pair<ValueRef, int>::second);
      elements = overwritten->first->take_elements();
    }
    value->store(std::move(elements));
  }
}

}  // namespace kestrel
