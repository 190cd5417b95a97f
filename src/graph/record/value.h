// A value is a flat array of elements. It is stored, or pending on a node, or symbolic: a part of a
// trace or of a compiled function. A tensor is a value with a shape, so reshaping is invisible to
// the graph.
#pragma once

#include <memory>
#include <utility>

#include "graph/record/weight_cache.h"
#include "runtime/buffer.h"
#include "runtime/dtype.h"
#include "runtime/fault.h"
#include "runtime/shape.h"

namespace kestrel {

struct Node;
class ValueRef;

class Value {
 public:
  static ValueRef result_of(const std::shared_ptr<Node>& node, int index);
  static ValueRef stored(DType dtype, int count, Buffer elements);
  // A symbolic value with no node, which stands for whatever is passed in its place.
  static ValueRef placeholder(DType dtype, int count);

  [[nodiscard]] DType dtype() const { return dtype_; }
  [[nodiscard]] int count() const { return count_; }
  [[nodiscard]] int bytes() const { return count_ * size_of(dtype_); }
  // No two values ever have the same.
  [[nodiscard]] uint64_t serial() const { return serial_; }

  [[nodiscard]] bool is_symbolic() const { return is_symbolic_; }
  [[nodiscard]] bool is_stored() const { return !node_ && !is_symbolic_; }
  // Null once the value is stored.
  [[nodiscard]] Node* node() const { return node_.get(); }

  // Lets go of the node, and so perhaps of its inputs.
  void store(Buffer elements);
  // The same for a value that is computed as growing rows, after those of the value with the serial
  // `past`, or of none if that is 0.
  void store(std::shared_ptr<PackedWeights> rows, uint64_t past);
  // For a value that is about to die.
  Buffer take_elements() { return std::move(elements_); }

  // ---- Of a stored value ----

  // Whether the elements are there in their order, and not just in a packed form.
  [[nodiscard]] bool is_plain() const { return is_stored() && !only_copy_; }
  // Null unless they are.
  template <class T = void>
  [[nodiscard]] T* data() const {
    return elements_.as<T>();
  }
  // Whether it is known that each of its `blocks` equal parts begins with that part of `past`.
  [[nodiscard]] bool continues(const Value& past, int blocks) const;
  // Of float32.
  [[nodiscard]] bool is_known_to_be_finite();

  // Lets a new value be held in just its packed form, for as long as nothing needs another.
  void allow_packing_in_place() { may_move_ = true; }
  // Hands the elements over to that form, which has yet to be advanced. Null if it cannot.
  std::shared_ptr<PackedWeights> pack_in_place(const Packing& packing);
  // The same at once, and for a form that is larger too. It goes on until a pause is due, and
  // returns whether it is done. No other thread may be running a plan.
  bool pack_for_good(const Packing& packing);
  // Undoes either, and keeps the elements where they are from then on. It may run out of memory,
  // and no other thread may be running a plan unless the value is plain already.
  void make_plain();
  // Null if that form is not at hand.
  std::shared_ptr<PackedWeights> find_packed(const Packing& packing);
  // Null unless the elements are there in just one packed form.
  [[nodiscard]] const Packing* only_form() const {
    return only_copy_ ? &only_copy_->packing : nullptr;
  }
  [[nodiscard]] bool has_packed_form() const { return only_copy_ || !weight_cache.empty(); }

  // ---- Who needs it ----

  // How many inputs of nodes are this value.
  [[nodiscard]] int consumers() const { return consumers_; }
  void add_consumers(int change) { consumers_ += change; }
  // Whether anything but those nodes can still ask for it.
  [[nodiscard]] bool held() const { return references_ > consumers_; }
  [[nodiscard]] bool has_handles() const { return handles_ > 0; }
  void add_handles(int change);

  // Where the latest Subgraph that met this value keeps it, which spares those a hash table.
  int number = 0;
  // If it is set, the elements mean nothing, and whoever reads them gets this error.
  Fault fault;
  WeightCache weight_cache;

 private:
  friend class ValueRef;

  Value(DType dtype, int count, bool is_symbolic);
  ~Value();
  void destroy();
  void account(int sign) const;

  DType dtype_;
  bool is_symbolic_;
  bool may_move_ = false;
  int count_;
  int references_ = 0;
  int consumers_ = 0;
  int handles_ = 0;
  int result_ = 0;  // which of the node's it is
  std::shared_ptr<Node> node_;
  Buffer elements_;
  std::shared_ptr<PackedWeights> only_copy_;  // which has the elements, if it is set
  Value* next_to_delete_ = nullptr;
  uint64_t serial_;
  uint64_t past_ = 0;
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
    if (value_ != nullptr && --value_->references_ == 0) value_->destroy();
  }

  explicit operator bool() const { return value_ != nullptr; }
  [[nodiscard]] Value* get() const { return value_; }
  Value* operator->() const { return value_; }
  Value& operator*() const { return *value_; }

  // Tells a Trace which of its entries this is. It belongs to the reference, since one value can be
  // both an input of a traced function and a constant in it.
  uint64_t mark = 0;

 private:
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
};

}  // namespace kestrel
