#include "graph/value.h"

#include <cstring>

#include "graph/engine.h"
#include "graph/node.h"
#include "runtime/error.h"

namespace kestrel {

Value::Value(DType dtype, int count)
    : serial_(engine().new_serial()), dtype_(dtype), count_(count) {}
Value::~Value() = default;

ValueRef Value::pending(DType dtype, int count, std::unique_ptr<Node> node) {
  ValueRef value(new Value(dtype, count));
  for (const Tensor& input : node->inputs) ++input.value->consumers_;
  value->node_ = std::move(node);
  engine().backlog.append(*value, engine().policy.count_op(count));
  return value;
}

ValueRef Value::stored(DType dtype, int count, Buffer elements) {
  ValueRef value(new Value(dtype, count));
  value->elements_ = std::move(elements);
  value->account(1);
  engine().policy.count_data(value->bytes());
  return value;
}

// Every change of state stands between a call with -1 and a call with 1.
void Value::account(int sign) const {
  ByteTotals& totals = engine().totals;
  const int64_t change = int64_t{sign} * bytes();
  if (handles_ > 0) totals.live += change;
  if (!node_) totals.stored += change;
  if (!node_ && handles_ == 0) totals.retained += change;
}

void Value::add_handles(int change) {
  account(-1);
  handles_ += change;
  account(1);
  engine().policy.observe(engine().totals);
}

void Value::require_intact() const {
  if (is_lost) fail("a worker thread trapped while it overwrote an input of this tensor.");
}

std::shared_ptr<PackedWeights> Value::packed(const Packing& packing, bool is_worth_keeping) {
  constexpr int kFewestBytes = 32 << 10;
  if (rearranged_ && rearranged_->packing == packing) return rearranged_;
  if (!may_rearrange_ || !is_worth_keeping || packing.rearrange == nullptr ||
      bytes() < kFewestBytes) {
    return weight_cache.find(packing);
  }
  auto packed = std::make_shared<PackedWeights>(packing);
  packing.rearrange(packing.key, elements_.as<float>(), false);
  packed->elements = std::move(elements_);
  packed->is_only_copy = true;
  may_rearrange_ = false;
  return rearranged_ = std::move(packed);
}

// A plan that holds the packed form may be running, and keeps it.
void Value::unpack() {
  const bool is_shared = rearranged_.use_count() > 1;
  Buffer copy = is_shared ? Buffer(bytes()) : Buffer();
  if (is_shared) std::memcpy(copy.as(), rearranged_->elements.as(), bytes());
  Buffer& elements = is_shared ? copy : rearranged_->elements;
  rearranged_->packing.rearrange(rearranged_->packing.key, elements.as<float>(), true);
  elements_ = std::move(elements);
  rearranged_->is_only_copy = false;
  if (is_shared) weight_cache.add(rearranged_);
  rearranged_.reset();
}

void Value::store(Buffer elements) {
  account(-1);
  engine().backlog.remove(*this);
  elements_ = std::move(elements);
  const std::unique_ptr<Node> finished = std::move(node_);
  for (const Tensor& input : finished->inputs) --input.value->consumers_;
  account(1);
  engine().policy.count_data(bytes());
}

// The inputs that die with a value queue up, because a long chain would overflow the stack.
void Value::drop_reference() {
  if (--references_ > 0) return;
  for (Value* queue = this; queue != nullptr;) {
    Value* const dead = std::exchange(queue, queue->next_to_delete_);
    dead->account(-1);
    if (dead->node_) {
      engine().backlog.remove(*dead);
      for (Tensor& tensor : dead->node_->inputs) {
        Value* const input = std::exchange(tensor.value.value_, nullptr);
        --input->consumers_;
        if (--input->references_ == 0) input->next_to_delete_ = std::exchange(queue, input);
      }
    }
    delete dead;
  }
}

}  // namespace kestrel
