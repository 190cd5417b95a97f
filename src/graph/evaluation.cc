#include "graph/evaluation.h"

#include <algorithm>
#include <new>

#include "graph/rules.h"
#include "graph/steps.h"
#include "runtime/workers.h"

namespace kestrel {

Evaluation::Evaluation(std::span<Value* const> values, bool store_held, int64_t room) {
  Draft draft(values, store_held);
  apply_rules(draft);
  find_survivors(draft);
  const auto find_packed = [&](const Vertex& weights,
                               const Packing& packing) -> std::optional<int> {
    auto packed = weights.origin->packed(packing, weights.survives);
    if (!packed) return std::nullopt;
    const int slot = plan_.borrow();
    plan_.lend(slot, cached_.emplace_back(std::move(packed))->elements.as());
    return slot;
  };
  const Steps steps = add_steps(draft, plan_, room, find_packed);

  inputs_.reserve(steps.given.size());
  for (const Vertex* given : steps.given) {
    plan_.lend(given->slot, given->origin->data());
    inputs_.emplace_back(given->origin, given->slot);
  }
  for (const Vertex* survivor : steps.survivors) {
    plan_.keep(survivor->slot);
    results_.push_back({survivor->origin, survivor->slot});
  }
  for (const auto [given, step] : steps.overwrites) overwrites_.push_back({given->origin, step});
  int64_t bytes_to_cache = 0;
  for (const auto& [weights, packing, slot] : steps.packings) {
    if (!weights->survives) continue;
    plan_.keep(slot);
    packings_.push_back({slot, std::make_shared<PackedWeights>(packing), weights->origin});
    bytes_to_cache += packing.bytes;
  }
  plan_.place();
  if (plan_.bytes() - bytes_to_cache > room) throw std::bad_alloc();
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

int64_t Evaluation::bytes() const {
  int64_t bytes = plan_.bytes();
  for (auto packed = cached_.begin(); packed != cached_.end(); ++packed) {
    if ((*packed)->is_only_copy) continue;
    if (std::find(cached_.begin(), packed, *packed) == packed) bytes += (*packed)->packing.bytes;
  }
  return bytes;
}

void Evaluation::run() {
  advance();
  cursor_ = {};
  for (const auto [value, step] : overwrites_) value->is_lost = step <= fatal_step_;
  for (const Overwrite& overwrite : overwrites_) overwrite.value->require_intact();
}

bool Evaluation::advance() noexcept {
  while (fatal_step_ < 0 && !plan_.run(cursor_)) {
    if (!workers::task_was_lost()) return false;
    start_again();
  }
  return true;
}

void Evaluation::start_again() noexcept {
  workers::clear_lost_task();
  const int step = std::exchange(cursor_, {}).step;
  if (!overwrites_.empty() && overwrites_.front().step <= step) fatal_step_ = step;
}

void Evaluation::commit() noexcept {
  for (Value* value : skipped_) value->node()->entry.state = Backlog::State::kSkipped;
  for (NewPacking& packing : packings_) {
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
