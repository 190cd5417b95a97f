// A tensor as the ops of a model see it: a counted reference to a handle of the C ABI.
#pragma once

#include <vector>

#include "kestrel.h"
#include "models/tensors/ints.h"
#include "runtime/dtype.h"
#include "runtime/error.h"

namespace kestrel::models {

using enum DType;

class Tensor;
using In = const Tensor&;

class Tensors {
 public:
  Tensors() = default;
  Tensors(In only);  // NOLINT(google-explicit-constructor)
  Tensors(std::initializer_list<Tensor> items);
  Tensors(const Tensors& other);
  Tensors(Tensors&& other) noexcept;
  Tensors& operator=(Tensors other) noexcept;
  ~Tensors();

  [[nodiscard]] int size() const;
  // Absent beyond the end.
  In operator[](int place) const;
  [[nodiscard]] const Tensor* begin() const { return items_.data(); }
  [[nodiscard]] const Tensor* end() const;

  void push_back(In x);
  void append(const Tensors& more);
  [[nodiscard]] Tensors part(int first, int last = INT_MAX) const;

 private:
  std::vector<Tensor> items_;
};

// The forms in which products read their weights.
enum class WeightForm : uint8_t {
  kByteColumns,  // of a matrix or a filter of bytes, with its outputs last
  kRows,         // of a table with a row of whole words for each output. Gathers read it too.
};

// One that is absent, as an optional input may be, fails wherever it is used.
class Tensor {
 public:
  // The most elements of a list that is worked on at once, as shapes are.
  static constexpr int kShort = 64;

  Tensor() = default;
  Tensor(In other);
  Tensor(Tensor&& other) noexcept : body_(other.body_) { other.body_ = nullptr; }
  Tensor& operator=(Tensor other) noexcept;
  ~Tensor();

  // Takes over the handle.
  static Tensor adopt(kestrel_tensor handle, bool is_known);
  // The caller keeps the handle.
  static Tensor share(kestrel_tensor handle);
  // A known tensor, whose elements the caller writes through `data`.
  static Tensor create(DType dtype, const Ints& shape, void*& data);
  // ONNX's list of tensors. Only `items` applies to it.
  static Tensor sequence(const Tensors& items);
  // Scores of attention that no one tensor could hold, as consecutive bands of their rows. Only
  // elementwise ops, softmax and the left side of a product take them.
  static Tensor banded(const Tensors& bands);

  explicit operator bool() const { return body_ != nullptr; }
  // Whether it is there, and has a handle.
  [[nodiscard]] bool is_plain() const;
  [[nodiscard]] bool is_banded() const;
  // Whether it follows from constants and shapes alone, and so from no input's elements.
  [[nodiscard]] bool is_known() const;
  // Whether it is that, and short, and computed.
  [[nodiscard]] bool is_at_hand() const;

  [[nodiscard]] kestrel_tensor handle() const;
  [[nodiscard]] DType dtype() const;
  [[nodiscard]] const Ints& shape() const;
  [[nodiscard]] int rank() const;
  [[nodiscard]] int count() const;
  // Of one axis, which may count from the end.
  [[nodiscard]] int size(int axis) const;
  [[nodiscard]] const Tensors& items() const;
  [[nodiscard]] const Tensors& bands() const;

  // The elements, computed if need be. Unless it is known, this is a read of data.
  [[nodiscard]] const void* elements() const;
  // Lets it be held in just the form in which a kernel reads it.
  void allow_packing_in_place() const;
  // For computed weights: works towards holding them in just that form, and returns whether it is
  // done.
  [[nodiscard]] bool pack(WeightForm form, double milliseconds) const;

 private:
  struct Body;
  [[nodiscard]] const Body& body() const;

  Body* body_ = nullptr;
};

// Counts the events after which the same shapes may lead to other ops: reads of data, and draws of
// random numbers.
int64_t surprises();
void note_surprise();

// Throws the failure of a call of the C ABI anew.
void check(kestrel_status status);

// One call of an op of the C ABI, as in `c.give(kestrel_softmax(c(x), c.out))`.
class Call {
 public:
  kestrel_tensor operator()(In x);
  Ints operator()(const Tensors& list);

  Tensor give(kestrel_status status);
  // For an op that also takes `second`.
  Tensors give_both(kestrel_status status);
  // For an op that looks at the elements within the call.
  kestrel_tensor reads(In x);

  // NOLINTNEXTLINE(modernize-avoid-c-arrays): each decays to an out parameter.
  kestrel_tensor out[1]{}, second[1]{};

 private:
  bool is_known_ = true;
};

// The elements of a real or bool tensor.
std::vector<double> reals_of(In x);
// Beyond int32, they are its nearest. An absent tensor has none.
Ints ints_of(In x);
// These fail unless there is one element.
double real_of(In x);
int int_of(In x);

Tensor scalar(double value, DType dtype = kFloat32);
Tensor tensor_of(std::span<const double> values, DType dtype = kFloat32);
Tensor tensor_of(const Ints& values, DType dtype = kInt64);

}  // namespace kestrel::models
