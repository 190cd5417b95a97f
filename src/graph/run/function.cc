#include "graph/run/function.h"

#include <algorithm>

#include "graph/record/record.h"
#include "graph/record/recording.h"
#include "runtime/error.h"

namespace kestrel {
namespace {

// The shape in which a body first reads each leaf, which is what a profile shows of weights.
std::vector<Shape> leaf_shapes(const Subgraph& graph) {
  std::vector<Shape> shapes(graph.leaves.size());
  for (auto member = graph.members.rbegin(); member != graph.members.rend(); ++member) {
    for (size_t i = 0; i < member->node->inputs.size(); ++i) {
      const int number = graph.operands_of(*member)[i];
      if (number < std::ssize(shapes)) shapes[number] = member->node->inputs[i].shape;
    }
  }
  return shapes;
}

}  // namespace

Function::Function(const Trace& trace, std::span<const Tensor> outputs, ComputeConstant compute)
    : inputs_(trace.inputs()), peak_bytes_(trace.peak_bytes()) {
  using enum Source::Kind;
  trace.require_replayable();
  const TraceAnalysis analysis(trace, outputs, compute);
  const Subgraph& graph = analysis.graph;
  digest_ = analysis.digest;

  // Both are by the number of the first value of each kind.
  std::vector<Source> sources(graph.values.size());
  std::vector<ValueRef> given(graph.values.size());
  const auto stage_for = [&](const std::vector<int>& wanted) -> Stage {
    if (wanted.empty()) return {};
    std::vector<ValueRef> leaves;
    leaves.reserve(given.size());
    for (const int first : analysis.first_alike) leaves.push_back(given[first]);
    std::vector<int> used;
    Stage stage{std::make_shared<const Body>(graph, std::move(leaves), wanted, used), {}};
    for (const Shape& shape : leaf_shapes(stage.body->graph)) {
      stage.inputs.emplace_back(sources[analysis.first_alike[used[stage.inputs.size()]]], shape);
    }
    return stage;
  };

  for (const int number : graph.leaves) {
    if (!analysis.is_needed[number] || analysis.first_alike[number] != number) continue;
    given[number] = ValueRef(graph.values[number]);
    const bool is_input = given[number]->is_symbolic();
    sources[number] =
        is_input ? Source{kInput, number} : Source{kConstant, static_cast<int>(constants_.size())};
    if (!is_input) constants_.emplace_back(given[number]);
  }
  of_invariants_ = stage_for(analysis.kept);
  for (int i = 0; i < std::ssize(analysis.kept); ++i) {
    const int number = analysis.kept[i];
    given[number] =
        Value::placeholder(graph.values[number]->dtype(), graph.values[number]->count());
    sources[number] = {kInvariant, i};
  }
  std::vector<int> results;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const int number = analysis.first_alike[analysis.outputs[i]];
    if (!given[number] && sources[number].kind != kResult) {
      sources[number] = {kResult, static_cast<int>(results.size())};
      results.push_back(number);
    }
    outputs_.emplace_back(sources[number], outputs[i].shape);
  }
  main_ = stage_for(results);

  for (const Subgraph::Member& member : graph.members) {
    const auto* check = std::get_if<op::CheckIndices>(&member.node->op);
    const int input = check != nullptr ? graph.operands_of(member)[0] : INT32_MAX;
    if (input < std::ssize(inputs_)) checks_.push_back({input, check->bounds});
  }
}

std::array<uint64_t, 2> Function::bodies() const {
  return {main_.body ? main_.body->serial : 0,
          of_invariants_.body ? of_invariants_.body->serial : 0};
}

int64_t Function::kept_bytes() const {
  int64_t bytes = 0;
  for (const Held& invariant : invariants_) bytes += invariant.value()->bytes();
  return bytes;
}

std::vector<Tensor> Function::run(std::span<const Tensor> inputs) {
  require_fitting(inputs);
  // The call stands for many ops, which would have had that much alive at once.
  Meter& meter = recording.meter;
  meter.most_live = std::max(meter.most_live, meter.live + peak_bytes_);
  renew_invariants(inputs);
  const std::vector<Tensor> results = record_call(main_, inputs);
  std::vector<Tensor> outputs;
  outputs.reserve(outputs_.size());
  for (const auto& [source, shape] : outputs_) {
    const bool is_result = source.kind == Source::Kind::kResult;
    outputs.push_back({is_result ? results[source.index].value : find(source, inputs), shape});
  }
  return outputs;
}

void Function::require_fitting(std::span<const Tensor> inputs) const {
  if (inputs.size() != inputs_.size()) {
    fail("got %zu inputs, but the function has %zu.", inputs.size(), inputs_.size());
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Tensor& traced = inputs_[i].placeholder;
    if (inputs[i].dtype() == traced.dtype() && inputs[i].shape == traced.shape) continue;
    fail("input %zu is %s %s, but the function was compiled for %s %s.", i,
         name_of(inputs[i].dtype()), text(inputs[i].shape).data(), name_of(traced.dtype()),
         text(traced.shape).data());
  }
  for (const auto& [input, bounds] : checks_) {
    const Value& indices = *inputs[input].value;
    if (!indices.is_plain() || indices.fault) continue;
    const Fault fault = find_fault(bounds, indices.dtype(), indices.data(), {0, indices.count()});
    if (fault) fault.raise();
  }
}

void Function::renew_invariants(std::span<const Tensor> inputs) {
  if (!of_invariants_.body) return;
  std::vector<Identity> parameters;
  for (const auto& [source, shape] : of_invariants_.inputs) {
    if (source.kind != Source::Kind::kInput) continue;
    const ValueRef& value = inputs[source.index].value;
    parameters.emplace_back(value->serial(), value.mark);
  }
  if (parameters == parameters_ && !invariants_.empty()) return;
  drop_invariants();
  std::vector<Held> invariants;
  for (Tensor& result : record_call(of_invariants_, inputs))
    invariants.emplace_back(std::move(result.value));
  invariants_ = std::move(invariants);
  parameters_ = std::move(parameters);
}

const ValueRef& Function::find(Source source, std::span<const Tensor> inputs) const {
  if (source.kind == Source::Kind::kInput) return inputs[source.index].value;
  return (source.kind == Source::Kind::kConstant ? constants_ : invariants_)[source.index].value();
}

std::vector<Tensor> Function::record_call(const Stage& stage,
                                          std::span<const Tensor> inputs) const {
  if (!stage.body) return {};
  std::vector<Tensor> operands;
  operands.reserve(stage.inputs.size());
  for (const auto& [source, shape] : stage.inputs)
    operands.push_back({find(source, inputs), shape});
  std::vector<Node::Result> results;
  results.reserve(stage.body->outputs.size());
  for (const ValueRef& output : stage.body->outputs)
    results.push_back({output->dtype(), {output->count()}});
  return record(results, op::Call{stage.body}, std::move(operands));
}

}  // namespace kestrel
