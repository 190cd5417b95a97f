#include "graph/record/value.h"

#include <cstring>

#include "graph/record/node.h"
#include "graph/record/recording.h"
#include "kernels/growing.h"
#include "kernels/reduce/reduce.h"

namespace kestrel {

Value::Value(DType dtype, int count, bool is_symbolic)
    : dtype_(dtype), is_symbolic_(is_symbolic), count_(count), serial_(recording.new_serial()) {}

Value::~Value() {
  account(-1);
  if (node_) node_->results()[result_].value = nullptr;
}

ValueRef Value::result_of(const std::shared_ptr<Node>& node, int index) {
  Node::Result& result = node->results()[index];
  ValueRef value(new Value(result.dtype, result.shape.product(), node->is_symbolic));
  value->node_ = node;
  value->result_ = index;
  result.value = value.get();
  return value;
}

ValueRef Value::stored(DType dtype, int count, Buffer elements) {
  ValueRef value(new Value(dtype, count, false));
  value->elements_ = std::move(elements);
  value->account(1);
  recording.meter.now.data_bytes += value->bytes();
  return value;
}

ValueRef Value::placeholder(DType dtype, int count) {
  return ValueRef(new Value(dtype, count, true));
}

// Every change of state stands between a call with -1 and a call with 1.
void Value::account(int sign) const {
  Meter& meter = recording.meter;
  const int64_t change = int64_t{sign} * bytes();
  if (handles_ > 0) meter.live += change;
  if (!is_stored()) return;
  meter.stored += change;
  if (handles_ == 0) meter.retained += change;
}

void Value::add_handles(int change) {
  account(-1);
  handles_ += change;
  account(1);
  recording.meter.note_extremes();
}

// The order of the elements does not matter, but the spare rows of a cache would.
bool Value::is_known_to_be_finite() {
  std::optional<bool>& finite = weight_cache.all_finite;
  if (!finite) {
    finite = !(only_copy_ && GrowingRows::is_growing(only_copy_->packing)) &&
             all_finite((only_copy_ ? only_copy_->elements : elements_).as<float>(), count_);
  }
  return *finite;
}

std::shared_ptr<PackedWeights> Value::find_packed(const Packing& packing) {
  return only_copy_ && only_copy_->packing == packing ? only_copy_ : weight_cache.find(packing);
}

std::shared_ptr<PackedWeights> Value::pack_in_place(const Packing& packing) {
  constexpr int kFewestBytes = 32 << 10;
  if (!may_move_ || packing.rearrange == nullptr || bytes() < kFewestBytes) return nullptr;
  auto packed = std::make_shared<PackedWeights>(packing);
  packed->scratch = Buffer(packing.rearranging_bytes);
  packed->elements = std::move(elements_);
  packed->is_only_copy = true;
  may_move_ = false;
  return only_copy_ = std::move(packed);
}

bool Value::pack_for_good(const Packing& packing) {
  if (!only_copy_ && packing.rearrange != nullptr) {
    may_move_ = true;
    if (!pack_in_place(packing)) return true;
  }
  if (only_copy_) {
    if (!only_copy_->advance(nullptr, nullptr)) return false;
    only_copy_->scratch = {};
    return true;
  }
  std::shared_ptr<PackedWeights> packed = weight_cache.find(packing);
  if (!packed) {
    packed = std::make_shared<PackedWeights>(packing, Buffer(packing.bytes));
    weight_cache.add(packed);
  }
  if (!packed->advance(elements_.as(), nullptr)) return false;
  packed->is_only_copy = true;
  only_copy_ = std::move(packed);
  weight_cache = {};
  elements_ = {};
  return true;
}

// A plan that holds the packed form may be under way, and keeps it.
void Value::make_plain() {
  may_move_ = false;
  if (!only_copy_) return;
  const Packing& packing = only_copy_->packing;
  if (packing.unpack != nullptr) {
    elements_ = Buffer(bytes());
    packing.unpack(packing.key, only_copy_->data(), elements_.as());
    only_copy_->is_only_copy = false;
    return weight_cache.add(std::exchange(only_copy_, nullptr));
  }
  const Buffer scratch(packing.rearranging_bytes);
  const bool is_shared = only_copy_.use_count() > 1;
  Buffer copy = is_shared ? Buffer(bytes()) : Buffer();
  only_copy_->advance(nullptr, nullptr);
  if (is_shared) std::memcpy(copy.as(), only_copy_->elements.as(), bytes());
  elements_ = std::move(is_shared ? copy : only_copy_->elements);
  packing.rearrange(packing.key, elements_.as<float>(), scratch.as<std::byte>(), true);
  only_copy_->is_only_copy = false;
  if (is_shared) weight_cache.add(only_copy_);
  only_copy_.reset();
}

void Value::store(Buffer elements) {
  account(-1);
  elements_ = std::move(elements);
  node_->results()[result_].value = nullptr;
  node_.reset();
  account(1);
  recording.meter.now.data_bytes += bytes();
}

void Value::store(std::shared_ptr<PackedWeights> rows, uint64_t past) {
  only_copy_ = std::move(rows);
  past_ = past;
  store(Buffer());
}

bool Value::continues(const Value& past, int blocks) const {
  return past_ == past.serial_ && only_copy_ && GrowingRows::is_growing(only_copy_->packing) &&
         GrowingRows::of(only_copy_->packing).blocks == blocks;
}

// The inputs that die with a value queue up, because a long chain would overflow the stack.
void Value::destroy() {
  static Value* queue = nullptr;
  static bool is_draining = false;
  next_to_delete_ = std::exchange(queue, this);
  if (std::exchange(is_draining, true)) return;
  while (queue != nullptr) delete std::exchange(queue, queue->next_to_delete_);
  is_draining = false;
}

}  // namespace kestrel
