#include "graph/run/analysis.h"

#include <algorithm>
#include <map>

#include "graph/record/strides.h"
#include "graph/run/policy.h"

namespace kestrel {
namespace {

// A constant goes by its elements if it is this small, or if the trace is all that holds it. A
// recurrent layer uploads the same few scalars at every turn.
constexpr int kSmallConstantBytes = 256;

uint64_t hash_of(const Key& key) { return kestrel::hash_of(std::as_bytes(key.words())); }

// Packing undoes such a transposition for free, whereas a kept one would double the weights.
bool is_packed_transposed(const Node& consumer, size_t index) {
  const Node* source = consumer.inputs[index].value->node();
  if (index != 1 || source == nullptr || !std::holds_alternative<op::MatrixProduct>(consumer.op)) {
    return false;
  }
  const auto* view = std::get_if<op::View>(&source->op);
  const int rank = source->only.shape.size();
  return view != nullptr && consumer.only.dtype == DType::kFloat32 && rank >= 2 &&
         *view == transposition(matrix_transposition(rank));
}

}  // namespace

TraceAnalysis::TraceAnalysis(const Trace& trace, std::span<const Tensor> results,
                             ComputeConstant compute) {
  for (const Trace::Input& input : trace.inputs()) graph.add(*input.placeholder.value);
  for (const ValueRef& value : trace.values()) graph.add(*value);
  for (const Tensor& result : results) outputs.push_back(graph.add(*trace.copy_of(result.value)));
  is_needed = needed_values(graph, outputs, [](int) { return false; });

  hashes_.resize(graph.values.size());
  varies_.resize(graph.values.size());
  hash_leaves(trace, compute);
  hash_results();
  std::map<uint64_t, int> firsts;
  for (int number = 0; number < std::ssize(hashes_); ++number) {
    const bool is_compared = is_needed[number] && !varies_[number];
    first_alike.push_back(is_compared ? firsts.emplace(hashes_[number], number).first->second
                                      : number);
  }
  choose_invariants();

  Key shapes;
  for (const Trace::Input& input : trace.inputs()) {
    shapes.add(static_cast<uint32_t>(input.placeholder.dtype()));
    shapes.add(input.placeholder.shape);
  }
  for (const Tensor& result : results) shapes.add(result.shape);
  digest = mix(hash_of(shapes), trace.inputs().size());
  for (const int number : outputs) digest = mix(digest, hashes_[number]);
}

void TraceAnalysis::hash_leaves(const Trace& trace, ComputeConstant compute) {
  enum Tag : uint8_t { kInput, kElements, kSerial };
  for (const int number : graph.leaves) {
    if (!is_needed[number]) continue;
    Value& leaf = *graph.values[number];
    const uint64_t dtype = static_cast<uint64_t>(leaf.dtype()) << 8;
    if (leaf.is_symbolic()) {
      hashes_[number] = mix(kInput, number);
      varies_[number] = !trace.inputs()[number].is_parameter;
    } else {
      const bool by_elements = leaf.bytes() <= kSmallConstantBytes || !leaf.has_handles();
      compute(leaf, by_elements);
      hashes_[number] = by_elements && !leaf.fault
                            ? mix(dtype | kElements,
                                  kestrel::hash_of({leaf.data<std::byte>(), size_t(leaf.bytes())}))
                            : mix(kSerial, leaf.serial());
    }
    if (!varies_[number]) weight_bytes_ += leaf.bytes();
  }
}

void TraceAnalysis::hash_results() {
  Key key;
  for (const Subgraph::Member& member : graph.members) {
    key.clear();
    encode(*member.node, key);
    uint64_t hash = hash_of(key);
    bool varies = false;
    for (const int number : graph.operands_of(member)) {
      hash = mix(hash, hashes_[number]);
      varies |= varies_[number];
    }
    for (size_t i = 0; i < member.node->results().size(); ++i) {
      hashes_[member.first_result + i] = mix(hash, i);
      varies_[member.first_result + i] = varies;
    }
  }
}

// The candidates are those that a run would otherwise compute. The smallest come first, since they
// save the most ops.
void TraceAnalysis::choose_invariants() {
  std::map<uint64_t, int> by_size;
  const auto offer = [&](int number) {
    const int first = first_alike[number];
    const Value& value = *graph.values[first];
    if (!varies_[first] && value.node() != nullptr) {
      by_size.emplace(static_cast<uint64_t>(value.bytes()) << 32 | first, first);
    }
  };
  std::vector<bool> is_in_body = varies_;
  for (const int number : outputs) offer(number);
  for (auto member = graph.members.rbegin(); member != graph.members.rend(); ++member) {
    const int count = static_cast<int>(member->node->results().size());
    bool is_run = false;
    for (int number = member->first_result; number < member->first_result + count; ++number) {
      is_run |= is_needed[number] && is_in_body[number];
    }
    for (size_t i = 0; is_run && i < member->node->inputs.size(); ++i) {
      const int number = graph.operands_of(*member)[i];
      is_packed_transposed(*member->node, i) ? void(is_in_body[number] = true) : offer(number);
    }
  }
  int64_t room = policy::room_for_invariants(weight_bytes_);
  for (const auto [size, number] : by_size) {
    room -= graph.values[number]->bytes();
    if (room >= 0) kept.push_back(number);
  }
}

}  // namespace kestrel
