#include "graph/record/trace.h"

#include <algorithm>

#include "graph/record/recording.h"
#include "runtime/error.h"

namespace kestrel {

// A mark is first_mark_, plus twice the number of the copy, plus 1 if it depends on an input.
Trace::Trace() : first_live_(recording.meter.live), most_live_(first_live_) {
  static uint64_t traces = 0;
  first_mark_ = ++traces << 32;
}

ValueRef Trace::add_input(const Tensor& x, bool is_parameter) {
  ValueRef marked = x.value;
  const ValueRef placeholder = Value::placeholder(x.dtype(), x.count());
  add(marked, placeholder, true);
  inputs_.push_back({{placeholder, x.shape}, is_parameter});
  return marked;
}

void Trace::note_op(std::span<ValueRef> results) {
  most_live_ = std::max(most_live_, recording.meter.live + results[0]->bytes());
  if (spoiled_by_ != nullptr) return;
  if (++ops_ > kMostOps) return spoil("it has more than 32768 ops.");
  Node& node = *results[0]->node();
  std::vector<Tensor> inputs = node.inputs;
  bool depends = false;
  for (Tensor& input : inputs) {
    depends |= depends_on_input(input.value);
    input.value = copy_of(input.value);
  }
  std::vector<ValueRef> copies(results.size());
  make_node(node.op, std::move(inputs), node.results(), true, copies.data());
  for (size_t i = 0; i < results.size(); ++i) add(results[i], copies[i], depends);
}

void Trace::note_read(const ValueRef& x) {
  if (depends_on_input(x)) spoil("it reads a value that depends on an input.");
}

ValueRef Trace::copy_of(const ValueRef& x) const {
  return is_marked(x) ? values_[(x.mark - first_mark_) / 2] : x;
}

void Trace::require_replayable() const {
  if (spoiled_by_ != nullptr) fail_replay(spoiled_by_);
}

bool Trace::is_marked(const ValueRef& x) const {
  return x.mark >= first_mark_ && spoiled_by_ == nullptr;
}

bool Trace::depends_on_input(const ValueRef& x) const { return is_marked(x) && x.mark % 2 == 1; }

void Trace::add(ValueRef& x, ValueRef copy, bool depends_on_input) {
  const uint64_t mark = first_mark_ + 2 * values_.size() + (depends_on_input ? 1 : 0);
  values_.push_back(std::move(copy));
  x.mark = mark;
}

void Trace::spoil(const char* reason) {
  spoiled_by_ = reason;
  values_.clear();
}

}  // namespace kestrel
