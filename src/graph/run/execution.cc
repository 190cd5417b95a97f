#include "graph/run/execution.h"

#include <sanitizer/asan_interface.h>

#include <algorithm>

#include "runtime/workers.h"

namespace kestrel {

Execution::Execution(PlanRef plan, const Subgraph& graph)
    : plan_(std::move(plan)),
      graph_(graph),
      buffers_(plan_->outputs.size()),
      grown_(plan_->growths.size()),
      outputs_(buffers_.size()),
      faults_(std::max<size_t>(plan_->checks.size(), 1)) {
  const int leaves = static_cast<int>(graph.leaves.size());
  for (int index = 0; index < leaves; ++index) {
    if (plan_->reads_plain[index]) leaf(index).make_plain();
  }
  find_weights();
  inputs_.resize(leaves + weights_.size());
  int64_t arena_bytes = plan_->arena_bytes;
  for (int index = 0; index < leaves; ++index) inputs_[index] = leaf(index).data();
  for (size_t i = 0; i < weights_.size(); ++i) {
    const PackedWeights& packed = *weights_[i].packed;
    inputs_[leaves + i] = packed.data();
    if (weights_[i].is_new_copy) arena_bytes = std::max(arena_bytes, packed.packing.scratch_bytes);
  }
  for (size_t i = 0; i < buffers_.size(); ++i) {
    const auto [number, overwritten, growth] = plan_->outputs[i];
    if (growth >= 0) {
      const auto& [packing, past] = plan_->growths[growth];
      auto& [rows, serial] = grown_[growth];
      rows = PackedWeights::grown(past < 0 ? nullptr : weights_[past].packed, packing);
      serial = past < 0 ? 0 : leaf(weights_[past].leaf).serial();
      outputs_[i] = rows->data();
      continue;
    }
    if (overwritten < 0) buffers_[i] = Buffer(graph.values[number]->bytes());
    outputs_[i] = buffers_[i].as();
  }
  // The arena comes last, so that it leaves no hole below the results when it is freed.
  arena_ = Buffer(arena_bytes);
}

void Execution::find_weights() {
  weights_.reserve(plan_->packed_inputs.size());
  for (const auto& [index, packing, is_appended] : plan_->packed_inputs) {
    Value& value = leaf(index);
    std::shared_ptr<PackedWeights> packed = value.find_packed(packing);
    if (!packed) packed = value.pack_in_place(packing);
    const bool is_new_copy = !packed;
    if (is_new_copy) {
      value.make_plain();
      packed = std::make_shared<PackedWeights>(packing, Buffer(packing.bytes));
    }
    weights_.push_back({std::move(packed), index, is_new_copy});
  }
}

int64_t Execution::bytes() const {
  int64_t bytes = plan_->bytes();
  for (const Weights& weights : weights_) {
    if (!weights.packed->is_only_copy) bytes += weights.packed->packing.bytes;
  }
  return bytes;
}

std::vector<int> Execution::leaves_to_pack() const {
  std::vector<int> leaves;
  for (const Weights& weights : weights_) {
    if (!weights.packed->is_ready) leaves.push_back(weights.leaf);
  }
  return leaves;
}

bool Execution::advance(Stopwatch* stopwatch) noexcept {
  const Plan::Memory memory{inputs_, outputs_, arena_.as<std::byte>(), faults_, stopwatch};
  if (stopwatch != nullptr) stopwatch->start();
  for (;; start_again()) {
    const bool is_packed = pack(stopwatch);
    const size_t packing_laps = stopwatch != nullptr ? stopwatch->laps.size() : 0;
    if (is_packed) {
      ASAN_POISON_MEMORY_REGION(arena_.as(), plan_->arena_bytes);
      if (plan_->run(memory, cursor_)) return true;
    }
    if (!workers::task_was_lost()) return false;
    if (stopwatch != nullptr) stopwatch->laps.resize(packing_laps);
  }
}

bool Execution::pack(Stopwatch* stopwatch) noexcept {
  for (; next_weights_ < weights_.size(); ++next_weights_) {
    const Weights& weights = weights_[next_weights_];
    if (weights.packed->is_ready) continue;
    if (!weights.packed->advance(inputs_[weights.leaf], arena_.as<std::byte>())) return false;
    if (stopwatch != nullptr) stopwatch->lap();
  }
  return true;
}

void Execution::start_again() noexcept {
  workers::clear_lost_task();
  if (next_weights_ < weights_.size()) {
    PackedWeights& packed = *weights_[next_weights_].packed;
    packed.progress = {};
    if (packed.is_only_copy) lost_weights_ = std::min(lost_weights_, next_weights_);
  } else {
    lost_step_ = std::max(lost_step_, std::exchange(cursor_, {}).step);
  }
}

// The recorded nodes say what a fault spoils, whatever was fused.
void Execution::spread_faults() noexcept {
  constexpr Fault kTrap{Fault::Kind::kTrap};
  for (const auto [index, step] : plan_->overwrites) {
    if (step <= lost_step_) leaf(index).fault = kTrap;
  }
  for (size_t i = lost_weights_; i < weights_.size(); ++i) {
    if (weights_[i].packed->scratch) leaf(weights_[i].leaf).fault = kTrap;
  }
  const auto spoil = [](Node& node, const Fault& fault) {
    for (const Node::Result& result : node.results()) {
      if (result.value != nullptr && !result.value->fault) result.value->fault = fault;
    }
  };
  bool has_faults = false;
  for (const int number : graph_.leaves) has_faults |= !!graph_.values[number]->fault;
  for (const Fault& fault : faults_) has_faults |= !!fault;
  if (!has_faults) return;
  for (int index = 0; index < std::ssize(graph_.members); ++index) {
    Node& node = *graph_.members[index].node;
    for (const Tensor& input : node.inputs) spoil(node, input.value->fault);
    const auto check = std::ranges::find(plan_->checks, index);
    if (check != plan_->checks.end()) spoil(node, faults_[check - plan_->checks.begin()]);
  }
}

void Execution::commit() noexcept {
  spread_faults();
  for (const int index : plan_->skipped) {
    graph_.members[index].node->entry.state = Backlog::State::kSkipped;
  }
  for (const auto& [packed, index, is_new_copy] : weights_) {
    packed->scratch = {};
    if (is_new_copy) leaf(index).weight_cache.add(packed);
  }
  for (size_t i = 0; i < buffers_.size(); ++i) {
    if (const int index = plan_->outputs[i].leaf; index >= 0)
      buffers_[i] = leaf(index).take_elements();
  }
  // Storing a value frees only its ancestors, and those among the outputs come before it.
  for (size_t i = 0; i < buffers_.size(); ++i) {
    const auto [number, overwritten, growth] = plan_->outputs[i];
    Value& value = *graph_.values[number];
    growth < 0 ? value.store(std::move(buffers_[i]))
               : value.store(std::move(grown_[growth].first), grown_[growth].second);
  }
}

}  // namespace kestrel
