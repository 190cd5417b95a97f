// A value is a flat array of elements that is either ready or pending on a node. A tensor is a
// value with a shape, so reshaping is invisible to the graph.
#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "kernels/packings.h"
#include "runtime/buffer.h"
#include "runtime/dtype.h"
#include "runtime/shape.h"

namespace kestrel {

class Node;
class ValueRef;

class Value {
 public:
  static ValueRef pending(DType dtype, int count, std::unique_ptr<Node> node);
  static ValueRef ready(DType dtype, int count, Buffer elements);

  [[nodiscard]] DType dtype() const { return dtype_; }
  [[nodiscard]] int count() const { return count_; }
  [[nodiscard]] int bytes() const { return count_ * size_of(dtype_); }

  // Null once the value is ready.
  [[nodiscard]] Node* node() const { return node_.get(); }
  template <class T = void>
  [[nodiscard]] T* data() const {
    return elements_.as<T>();
  }
  Weights weights() { return {data<float>(), packings_}; }

  // Makes the value ready, and lets go of its node and so of its inputs.
  void commit(Buffer elements);
  // For the last consumer, which must commit without failing.
  Buffer take_elements() { return std::move(elements_); }

  // How many inputs of pending nodes are this value.
  [[nodiscard]] int consumers() const { return consumers_; }
  // Whether anything but those nodes can still ask for it.
  [[nodiscard]] bool held() const { return references_ > consumers_; }
  void add_handles(int change);

  // A held value that is fused into its consumer stays pending. If it is needed again it is stored
  // then, so nothing is computed more than twice.
  [[nodiscard]] bool was_passed_over() const { return passed_over_; }
  void pass_over() { passed_over_ = held(); }

  // How long the oldest op that it waits for has been pending. 0 once it is ready.
  [[nodiscard]] uint32_t age() const;
  // Takes the age of its oldest input.
  void inherit_age();

 private:
  friend class ValueRef;
  friend class Node;

  Value(DType dtype, int count);
  ~Value();
  void drop_reference();
  void enter_backlog(int sign);

  DType dtype_;
  bool passed_over_ = false;
  int count_;
  int references_ = 0;
  int consumers_ = 0;
  int handles_ = 0;
  uint32_t birth_ = 0;
  std::unique_ptr<Node> node_;
  Buffer elements_;
  Packings packings_;
  // Links among the promised values, or among those that await deletion.
  Value* previous_ = nullptr;
  Value* next_ = nullptr;
};

class ValueRef {
 public:
  ValueRef() = default;
  explicit ValueRef(Value* value) : value_(value) {
    if (value_ != nullptr) ++value_->references_;
  }
  ValueRef(const ValueRef& other) : ValueRef(other.value_) {}
  ValueRef(ValueRef&& other) noexcept : value_(std::exchange(other.value_, nullptr)) {}
  ValueRef& operator=(ValueRef other) noexcept {
    std::swap(value_, other.value_);
    return *this;
  }
  ~ValueRef() {
    if (value_ != nullptr) value_->drop_reference();
  }

  [[nodiscard]] Value* get() const { return value_; }
  Value* operator->() const { return value_; }
  Value& operator*() const { return *value_; }

 private:
  Value* value_ = nullptr;
};

struct Tensor {
  ValueRef value;
  Shape shape;

  [[nodiscard]] DType dtype() const { return value->dtype(); }
  [[nodiscard]] int count() const { return value->count(); }
  [[nodiscard]] int rank() const { return shape.size(); }
  // Only for a ready value.
  template <class T = void>
  [[nodiscard]] const T* data() const {
    return value->data<T>();
  }
};

// The work that has been put off, and what it costs to keep.
struct Backlog {
  int nodes = 0;
  int64_t promised_bytes = 0;  // of pending values that have a handle
  int64_t retained_bytes = 0;  // of ready values that have none
  Value* oldest_promised = nullptr;
  Value* newest_promised = nullptr;
};
const Backlog& backlog();

// Ages are counted in the memory that waiting may cost. Each op that is recorded adds 1, and a
// disposed input that must be kept adds 1 for every 2 KiB, up to a long wait.
inline constexpr uint32_t kLongWait = 256;
void age_pending_values(uint32_t wait);

}  // namespace kestrel
