#include "graph/trace.h"

#include <algorithm>
#include <cstring>

#include "graph/engine.h"
#include "runtime/error.h"

namespace kestrel {
namespace {

constexpr int kDeepestView = 4;
constexpr int kMostViewsCompared = 64;

// A recurrent layer uploads the same few scalars at every step.
uint64_t key_of(Value& constant) {
  if (constant.node() != nullptr || constant.count() != 1 || constant.bytes() > 4) {
    return constant.serial();
  }
  uint32_t bits = 0;
  std::memcpy(&bits, constant.data(), constant.bytes());
  return ~(static_cast<uint64_t>(constant.dtype()) << 32 | bits);
}

}  // namespace

Trace::Trace() : first_live_(engine().totals.live), most_live_(first_live_) {
  static uint64_t traces = 0;
  first_mark_ = ++traces << 32;
}

ValueRef Trace::add_input(const Tensor& x, bool is_steady) {
  ValueRef marked = x.value;
  marked.mark = first_mark_ +
                add({.dtype = x.dtype(), .shape = x.shape, .varies = !is_steady, .input = inputs_});
  ++inputs_;
  return marked;
}

void Trace::note_op(ValueRef& result) {
  most_live_ = std::max(most_live_, engine().totals.live + result->bytes());
  const auto is_traced = [&](const Tensor& input) { return is_marked(input.value); };
  if (std::ranges::none_of(result->node()->inputs, is_traced)) return;
  if (std::ssize(entries_) >= kMostEntries) return spoil("it has more than 32768 ops.");
  result.mark = first_mark_ + add_op(*result, 0);
}

void Trace::note_read(const ValueRef& x) {
  if (is_marked(x)) spoil("it reads a value that depends on an input.");
}

bool Trace::note_check(const ValueRef& x, const Check& check) {
  if (!is_marked(x)) return false;
  checks_.push_back({entry_of(x), check});
  return true;
}

void Trace::require_replayable() const {
  if (spoiled_by_ != nullptr) fail_replay(spoiled_by_);
}

bool Trace::is_marked(const ValueRef& x) const {
  return x.mark >= first_mark_ && spoiled_by_ == nullptr;
}

// A pending view of a constant is logged as one, so that equal views of weights are kept once, and
// a transposed matrix not at all.
int Trace::entry_of(const ValueRef& x, int depth) {
  if (is_marked(x)) return static_cast<int>(x.mark - first_mark_);
  const Node* node = x->node();
  if (node != nullptr && std::holds_alternative<op::View>(node->op) && depth < kDeepestView &&
      !node->entry.is_running && !is_marked(node->inputs[0].value)) {
    return add_op(*x, depth + 1);
  }
  const uint64_t key = key_of(*x);
  if (const auto known = constants_.find(key); known != constants_.end()) return known->second;
  const int entry = add({.dtype = x->dtype(), .shape = {x->count()}, .constant = Held(x)});
  return constants_[key] = entry;
}

int Trace::add(Traced entry) {
  entries_.push_back(std::move(entry));
  return static_cast<int>(entries_.size()) - 1;
}

int Trace::add_op(const Value& value, int depth) {
  const Node& node = *value.node();
  Traced entry{.dtype = value.dtype(), .shape = node.shape, .op = node.op};
  entry.uses.reserve(node.inputs.size());
  for (const Tensor& input : node.inputs) {
    entry.uses.push_back({entry_of(input.value, depth), input.shape});
    entry.varies |= entries_[entry.uses.back().entry].varies;
  }
  const auto* view = std::get_if<op::View>(&node.op);
  if (view == nullptr || entry.varies) return add(std::move(entry));

  const int source = entry.uses[0].entry;
  entry.earlier_view = entries_[source].latest_view;
  for (int at = entry.earlier_view, i = 0; at >= 0 && i < kMostViewsCompared; ++i) {
    const Traced& other = entries_[at];
    if (*std::get_if<op::View>(&*other.op) == *view && other.shape == entry.shape &&
        other.uses[0].shape == entry.uses[0].shape) {
      return at;
    }
    at = other.earlier_view;
  }
  const int added = add(std::move(entry));
  return entries_[source].latest_view = added;
}

void Trace::spoil(const char* reason) {
  spoiled_by_ = reason;
  entries_.clear();
  checks_.clear();
}

}  // namespace kestrel
