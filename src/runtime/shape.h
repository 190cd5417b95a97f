#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <span>

#include "runtime/dtype.h"

namespace kestrel {

inline constexpr int kMaxRank = 16;
inline constexpr int kMaxTensorBytes = 2047 << 20;

// One integer for each axis: a shape, its strides or an order of axes. It never allocates.
class Dims {
 public:
  Dims() = default;
  Dims(std::initializer_list<int> values) : Dims(std::span(values.begin(), values.size())) {}
  explicit Dims(std::span<const int> values);
  static Dims filled(int size, int value);

  [[nodiscard]] int size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  int& operator[](int axis) { return values_[axis]; }
  int operator[](int axis) const { return values_[axis]; }
  int& back() { return values_[size_ - 1]; }
  [[nodiscard]] int back() const { return values_[size_ - 1]; }
  int* begin() { return values_.data(); }
  int* end() { return values_.data() + size_; }
  [[nodiscard]] const int* begin() const { return values_.data(); }
  [[nodiscard]] const int* end() const { return values_.data() + size_; }

  // Fails above kMaxRank.
  void push_back(int value);
  void pop_back() { --size_; }
  // The axes from `first` up to, and without, `last`.
  [[nodiscard]] Dims slice(int first, int last) const;
  // Element i of the result is element `order[i]`.
  [[nodiscard]] Dims permuted(const Dims& order) const;
  // The number of elements, for a shape that has passed checked_count.
  [[nodiscard]] int product() const;

  friend bool operator==(const Dims& a, const Dims& b);

 private:
  int size_ = 0;
  std::array<int, kMaxRank> values_;
};

using Shape = Dims;

struct Range {
  int begin = 0;
  int end = 0;

  [[nodiscard]] int size() const { return end - begin; }
  friend bool operator==(const Range&, const Range&) = default;
};

// The number of elements. Fails on a negative size and above kMaxTensorBytes. Empty axes
// count as 1 against the limit, so no stride or offset within a valid shape overflows an int.
int checked_count(const Shape& shape, DType dtype);

// Narrows the size of an axis that was worked out in 64 bits, or fails on the tensor limit.
int checked_size(int64_t size);

// Row-major strides, in elements.
Dims dense_strides(const Shape& shape);

// The shape to which both broadcast. Fails if there is none.
Shape broadcast(const Shape& a, const Shape& b);

// The strides that read a dense tensor of `shape` as if it had the shape `target`.
Dims broadcast_strides(const Shape& shape, const Shape& target);

// "[2,3]" for a message: fail("x is %s", text(shape).data()).
std::array<char, 200> text(const Dims& dims);

constexpr int ceil_div(int a, int b) { return a / b + (a % b > 0 ? 1 : 0); }
constexpr int round_up(int a, int b) { return ceil_div(a, b) * b; }

}  // namespace kestrel
