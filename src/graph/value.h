// A value is a flat array of elements that is either stored or pending on a node. A tensor is a
// value with a shape, so reshaping is invisible to the graph.
#pragma once

#include <memory>
#include <utility>

#include "graph/weight_cache.h"
#include "runtime/buffer.h"
#include "runtime/dtype.h"
#include "runtime/shape.h"

namespace kestrel {

struct Node;
class ValueRef;

class Value {
 public:
  static ValueRef pending(DType dtype, int count, std::unique_ptr<Node> node);
  static ValueRef stored(DType dtype, int count, Buffer elements);

  [[nodiscard]] DType dtype() const { return dtype_; }
  [[nodiscard]] int count() const { return count_; }
  [[nodiscard]] int bytes() const { return count_ * size_of(dtype_); }

  // Null once the value is stored.
  [[nodiscard]] Node* node() const { return node_.get(); }
  // The elements, which from then on stay where they are. Unpacking them may run out of memory.
  template <class T = void>
  [[nodiscard]] T* data() {
    may_rearrange_ = false;
    if (rearranged_) unpack();
    return elements_.as<T>();
  }
  // The same in any order, until the value is next used.
  [[nodiscard]] const float* unordered_data() const {
    return (rearranged_ ? rearranged_->elements : elements_).as<float>();
  }

  // Lets a new value be held in just its packed form, for as long as nothing needs another.
  void allow_rearranging() { may_rearrange_ = true; }
  // That form of a stored value, if it is at hand or can take the place of the elements.
  std::shared_ptr<PackedWeights> packed(const Packing& packing, bool is_worth_keeping);

  // Lets go of the node, and so of its inputs.
  void store(Buffer elements);
  // For a value that is about to die.
  Buffer take_elements() { return std::move(elements_); }

  // How many inputs of pending nodes are this value.
  [[nodiscard]] int consumers() const { return consumers_; }
  // Whether anything but those nodes can still ask for it.
  [[nodiscard]] bool held() const { return references_ > consumers_; }
  [[nodiscard]] bool has_handles() const { return handles_ > 0; }
  void add_handles(int change);

  // No two values ever have the same.
  [[nodiscard]] uint64_t serial() const { return serial_; }

  // Fails if the value is lost.
  void require_intact() const;

  // Set if a plan that was overwriting the elements could not finish.
  bool is_lost = false;
  WeightCache weight_cache;
  // Where the latest Draft that met this value keeps it, which spares drafts a hash table.
  int draft_index = 0;

 private:
  friend class ValueRef;

  Value(DType dtype, int count);
  ~Value();
  void drop_reference();
  void account(int sign) const;
  void unpack();

  uint64_t serial_;
  DType dtype_;
  int count_;
  int references_ = 0;
  int consumers_ = 0;
  int handles_ = 0;
  std::unique_ptr<Node> node_;
  Buffer elements_;
  std::shared_ptr<PackedWeights> rearranged_;  // which has the elements, if it is set
  bool may_rearrange_ = false;
  Value* next_to_delete_ = nullptr;
};

class ValueRef {
 public:
  ValueRef() = default;
  explicit ValueRef(Value* value) : value_(value) {
    if (value_ != nullptr) ++value_->references_;
  }
  ValueRef(const ValueRef& other) : ValueRef(other.value_) { mark = other.mark; }
  ValueRef(ValueRef&& other) noexcept
      : mark(other.mark), value_(std::exchange(other.value_, nullptr)) {}
  ValueRef& operator=(ValueRef other) noexcept {
    mark = other.mark;
    std::swap(value_, other.value_);
    return *this;
  }
  ~ValueRef() {
    if (value_ != nullptr) value_->drop_reference();
  }

  [[nodiscard]] Value* get() const { return value_; }
  Value* operator->() const { return value_; }
  Value& operator*() const { return *value_; }

  // Tells a Trace which of its entries this is. It belongs to the reference, since one value can be
  // both an input of a traced function and a constant in it.
  uint64_t mark = 0;

 private:
  friend class Value;

  Value* value_ = nullptr;
};

// A reference that counts as a handle, for what the library keeps on a program's behalf.
class Held {
 public:
  Held() = default;
  explicit Held(ValueRef value) : value_(std::move(value)) {
    if (*this) value_->add_handles(1);
  }
  Held(const Held& other) : Held(other.value_) {}
  Held(Held&& other) noexcept = default;
  Held& operator=(Held other) noexcept {
    std::swap(value_, other.value_);
    return *this;
  }
  ~Held() {
    if (*this) value_->add_handles(-1);
  }

  explicit operator bool() const { return value_.get() != nullptr; }
  [[nodiscard]] const ValueRef& value() const { return value_; }

 private:
  ValueRef value_;
};

struct Tensor {
  ValueRef value;
  Shape shape;

  [[nodiscard]] DType dtype() const { return value->dtype(); }
  [[nodiscard]] int count() const { return value->count(); }
  [[nodiscard]] int rank() const { return shape.size(); }
  // Only for a stored value.
  template <class T = void>
  [[nodiscard]] const T* data() const {
    return value->data<T>();
  }
};

}  // namespace kestrel
