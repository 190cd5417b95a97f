#include "graph/function.h"

#include <algorithm>

#include "graph/engine.h"
#include "graph/record.h"
#include "runtime/error.h"

namespace kestrel {
namespace {

constexpr int64_t kCheapIndices = 1'000'000;

// A copy in which the entries that `roots` do not need are blank, and the constants are stored.
std::vector<Traced> needed_part(const std::vector<Traced>& entries, const std::vector<int>& roots) {
  std::vector<bool> is_needed(entries.size());
  for (const int root : roots) is_needed[root] = true;
  std::vector<Traced> part(entries.size());
  for (size_t at = entries.size(); at-- > 0;) {
    if (!is_needed[at] && entries[at].input < 0) continue;
    part[at] = entries[at];
    for (const Traced::Use& use : part[at].uses) is_needed[use.entry] = true;
  }
  for (const Traced& entry : part) {
    if (entry.constant) engine().compute(*entry.constant.value());
  }
  return part;
}

}  // namespace

Function::Function(Trace& trace, std::span<const Tensor> outputs)
    : checks_(trace.checks()), peak_bytes_(trace.peak_bytes()) {
  trace.require_replayable();
  std::vector<int> wanted;
  for (const Tensor& output : outputs) {
    outputs_.push_back({trace.entry_of(output.value), output.shape});
    wanted.push_back(outputs_.back().entry);
  }
  std::vector<int> all = checked_entries();
  all.insert(all.end(), wanted.begin(), wanted.end());
  entries_ = std::make_shared<const std::vector<Traced>>(needed_part(trace.entries(), all));
  for (int at = 0; at < std::ssize(*entries_); ++at) {
    if ((*entries_)[at].input >= 0) inputs_.push_back(at);
  }

  early_ = stage_for(checked_entries());
  if (early_.routine && early_.routine->cycles() > kCheapIndices) {
    early_ = {};
    wanted = all;
  }
  main_ = stage_for(wanted);
  if (!main_.routine) return;
  const int64_t bytes = main_.routine->plan_ahead();
  if (bytes > 2 * peak_bytes_ + DeferralPolicy::kSpareBytes) {
    fail_replay("one plan for it would take much more memory than its ops do.");
  }
  peak_bytes_ = std::max(peak_bytes_, bytes);
}

std::vector<int> Function::checked_entries() const {
  std::vector<int> entries;
  entries.reserve(checks_.size());
  for (const TracedCheck& check : checks_) entries.push_back(check.entry);
  return entries;
}

Function::Stage Function::stage_for(std::vector<int> wanted) const {
  std::erase_if(wanted, [&](int at) { return !(*entries_)[at].varies || !(*entries_)[at].op; });
  std::ranges::sort(wanted);
  wanted.erase(std::ranges::unique(wanted).begin(), wanted.end());
  return {wanted.empty() ? nullptr : std::make_shared<Routine>(entries_, wanted), wanted};
}

std::vector<Tensor> Function::run(std::span<const Tensor> inputs) {
  require_fitting(inputs);
  renew_steady_values(inputs);
  const auto given = [&](int entry) { return value_of(entry, inputs); };
  const auto record_stage = [&](const Stage& stage) {
    std::vector<Held> results;
    if (!stage.routine) return results;
    engine().policy.count_peak(engine().totals.live + peak_bytes_);
    for (ValueRef& value : stage.routine->record(given)) results.emplace_back(std::move(value));
    return results;
  };
  const auto find = [&](const Stage& stage, const std::vector<Held>& results, int entry) {
    const auto found = std::ranges::lower_bound(stage.targets, entry);
    const bool is_target = found != stage.targets.end() && *found == entry;
    return is_target ? results[found - stage.targets.begin()].value() : given(entry);
  };

  const std::vector<Held> early = record_stage(early_);
  const std::vector<Held> results = record_stage(main_);
  for (const auto& [entry, check] : checks_) {
    const ValueRef indices =
        early_.routine ? find(early_, early, entry) : find(main_, results, entry);
    verify({indices, {indices->count()}}, check);
  }
  std::vector<Tensor> outputs;
  outputs.reserve(outputs_.size());
  for (const auto& [entry, shape] : outputs_)
    outputs.push_back({find(main_, results, entry), shape});
  return outputs;
}

void Function::require_fitting(std::span<const Tensor> inputs) const {
  if (inputs.size() != inputs_.size()) {
    fail("got %zu inputs, but the function has %zu.", inputs.size(), inputs_.size());
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Traced& traced = (*entries_)[inputs_[i]];
    if (inputs[i].dtype() == traced.dtype && inputs[i].shape == traced.shape) continue;
    fail("input %zu is %s %s, but the function was compiled for %s %s.", i,
         name_of(inputs[i].dtype()), text(inputs[i].shape).data(), name_of(traced.dtype),
         text(traced.shape).data());
  }
}

void Function::renew_steady_values(std::span<const Tensor> inputs) {
  const std::vector<Traced>& entries = *entries_;
  std::vector<Identity> identities;
  identities.reserve(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    const ValueRef& value = inputs[i].value;
    if (!entries[inputs_[i]].varies) identities.emplace_back(value->serial(), value.mark);
  }
  if (identities == steady_inputs_ && !steady_values_.empty()) return;
  steady_values_.clear();

  std::vector<ValueRef> values(entries.size());
  for (int at = 0; at < std::ssize(entries); ++at) {
    const Traced& entry = entries[at];
    if (entry.varies || !entry.op) continue;
    std::vector<Tensor> operands;
    operands.reserve(entry.uses.size());
    for (const auto& [source, shape] : entry.uses) {
      operands.push_back({entries[source].op ? values[source] : value_of(source, inputs), shape});
    }
    values[at] = record(entry.dtype, entry.shape, *entry.op, std::move(operands)).value;
  }
  // Only what a run asks for is kept.
  std::vector<Held> kept(entries.size());
  const auto keep = [&](int at) { kept[at] = Held(values[at]); };
  for (const Stage* stage : {&early_, &main_}) {
    if (stage->routine) std::ranges::for_each(stage->routine->given(), keep);
  }
  std::ranges::for_each(outputs_, keep, &Traced::Use::entry);
  std::ranges::for_each(checks_, keep, &TracedCheck::entry);
  steady_values_ = std::move(kept);
  steady_inputs_ = std::move(identities);
}

ValueRef Function::value_of(int entry, std::span<const Tensor> inputs) const {
  const Traced& traced = (*entries_)[entry];
  if (traced.input >= 0) return inputs[traced.input].value;
  return (traced.constant ? traced.constant : steady_values_[entry]).value();
}

}  // namespace kestrel
