// Tensors as plain numbers, for references, and their way in and out of kestrel.h.
#pragma once

#include <gtest/gtest.h>

#include <initializer_list>
#include <random>
#include <utility>
#include <vector>

#include "kestrel.h"

namespace kestrel::test {

using Sizes = std::vector<int32_t>;

// A double holds every float32 and every int32.
struct Array {
  Array(Sizes shape, double value, kestrel_dtype dtype = KESTREL_FLOAT32);

  [[nodiscard]] int count() const { return static_cast<int>(values.size()); }
  double& operator[](int index) { return values[index]; }
  double operator[](int index) const { return values[index]; }

  Sizes shape;
  kestrel_dtype dtype;
  std::vector<double> values;
};

// Axis i of the result is axis `order[i]`.
Array transposed(const Array& array, const Sizes& order);

// Throws the message of a failure, which fails the test.
void require_ok(kestrel_status status);

// Owns a handle of a float32 or int32 tensor.
class Owned {
 public:
  explicit Owned(const Array& array);
  Owned(Owned&& other) noexcept : handle_(std::exchange(other.handle_, 0)) {}
  Owned& operator=(Owned other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~Owned();

  // The result of an op, given all its arguments but `out`.
  template <class Op, class... Arguments>
  static Owned from(const Op& op, const Arguments&... arguments) {
    Owned result;
    require_ok(op(arguments..., &result.handle_));
    return result;
  }

  operator kestrel_tensor() const { return handle_; }
  [[nodiscard]] Array read() const;

 private:
  Owned() = default;

  kestrel_tensor handle_ = 0;
};

// `tolerance` is a share of the largest finite magnitude expected. NaN matches NaN.
testing::AssertionResult matches(const Array& actual, const Array& expected, double tolerance = 0);

// Whether `status` is `expected`, with a message that holds `words`.
testing::AssertionResult refused(kestrel_status status, const char* words,
                                 kestrel_status expected = KESTREL_INVALID_ARGUMENT);

// Every instance gives the same sequence.
class Random {
 public:
  // Both ends are included.
  int between(int low, int high);
  bool one_in(int count) { return between(1, count) == 1; }
  int pick(std::initializer_list<int> choices);
  // Small integers by default, whose sums are exact in any order and whose maxima often tie.
  Array array(const Sizes& shape, int low = -4, int high = 4,
              kestrel_dtype dtype = KESTREL_FLOAT32);

 private:
  std::mt19937 engine_;
};

}  // namespace kestrel::test
