#include "graph/value.h"

#include <algorithm>

#include "graph/node.h"

namespace kestrel {
namespace {

Backlog totals;
uint32_t now = 0;  // may wrap around
Value* doomed = nullptr;
bool deleting = false;

}  // namespace

const Backlog& backlog() { return totals; }
void age_pending_values(uint32_t wait) { now += wait; }

Value::Value(DType dtype, int count) : dtype_(dtype), count_(count) {}
Value::~Value() = default;

ValueRef Value::pending(DType dtype, int count, std::unique_ptr<Node> node) {
  ValueRef value(new Value(dtype, count));
  value->node_ = std::move(node);
  age_pending_values(1);
  value->inherit_age();
  value->enter_backlog(1);
  return value;
}

ValueRef Value::ready(DType dtype, int count, Buffer elements) {
  ValueRef value(new Value(dtype, count));
  value->elements_ = std::move(elements);
  value->enter_backlog(1);
  return value;
}

uint32_t Value::age() const { return node_ ? now - birth_ : 0; }

void Value::inherit_age() {
  uint32_t oldest = 0;
  for (const Tensor& input : node_->inputs()) oldest = std::max(oldest, input.value->age());
  birth_ = now - oldest;
}

// Every change of state stands between a call with -1 and a call with 1.
void Value::enter_backlog(int sign) {
  if (!node_) {
    if (handles_ == 0) totals.retained_bytes += int64_t{sign} * bytes();
    return;
  }
  totals.nodes += sign;
  if (handles_ == 0) return;
  totals.promised_bytes += int64_t{sign} * bytes();
  if (sign > 0) {
    previous_ = totals.newest_promised;
    next_ = nullptr;
  }
  (previous_ != nullptr ? previous_->next_ : totals.oldest_promised) = sign > 0 ? this : next_;
  (next_ != nullptr ? next_->previous_ : totals.newest_promised) = sign > 0 ? this : previous_;
}

void Value::add_handles(int change) {
  enter_backlog(-1);
  handles_ += change;
  enter_backlog(1);
  if (handles_ == 0 && consumers_ > 0 && !node_) {
    age_pending_values(std::min<uint32_t>(bytes() / 2048, kLongWait));
  }
}

void Value::commit(Buffer elements) {
  enter_backlog(-1);
  elements_ = std::move(elements);
  const std::unique_ptr<Node> finished = std::move(node_);
  enter_backlog(1);
}

// Deleting a value drops its inputs. They queue up, because a long chain would overflow the stack.
void Value::drop_reference() {
  if (--references_ > 0) return;
  enter_backlog(-1);
  next_ = std::exchange(doomed, this);
  if (deleting) return;
  deleting = true;
  while (doomed != nullptr) delete std::exchange(doomed, doomed->next_);
  deleting = false;
}

Node::Node(Kind kind, std::vector<Tensor> inputs) : kind_(kind), inputs_(std::move(inputs)) {
  for (const Tensor& input : inputs_) ++input.value->consumers_;
}

Node::~Node() {
  for (const Tensor& input : inputs_) --input.value->consumers_;
}

}  // namespace kestrel
