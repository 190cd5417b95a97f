// A list of integers from a file: a shape, axes or an attribute. Nothing in a file can be trusted,
// so each place is checked. A negative place counts from the end.
#pragma once

#include <climits>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace kestrel::models {

class Ints {
 public:
  static constexpr int kLongest = 1 << 24;

  Ints() = default;
  Ints(std::initializer_list<int> values);
  explicit Ints(std::span<const int> values);
  Ints(const Ints& other);
  Ints(Ints&& other) noexcept = default;
  Ints& operator=(Ints other) noexcept;
  ~Ints();

  static Ints filled(int count, int value);
  // 0, 1, 2 and so on.
  static Ints up_to(int count);

  [[nodiscard]] int size() const { return static_cast<int>(values_.size()); }
  [[nodiscard]] bool empty() const { return values_.empty(); }
  int& operator[](int place);
  int operator[](int place) const;
  [[nodiscard]] int at_or(int place, int fallback) const;
  int* begin() { return values_.data(); }
  int* end() { return begin() + size(); }
  [[nodiscard]] const int* begin() const { return values_.data(); }
  [[nodiscard]] const int* end() const { return begin() + size(); }

  void push_back(int value);
  // As Python's list[first:last].
  [[nodiscard]] Ints part(int first, int last = INT_MAX) const;
  [[nodiscard]] Ints with(int place, int value) const;
  // -1 if it is not there.
  [[nodiscard]] int find(int value) const;
  // Fails beyond the size of a tensor.
  [[nodiscard]] int product() const;
  // "[2,3]", for a message.
  [[nodiscard]] std::string text() const;

  friend Ints operator+(const Ints& a, const Ints& b);
  friend bool operator==(const Ints& a, const Ints& b);

 private:
  std::vector<int> values_;
};

// The nearest int, towards zero. NaN gives 0.
int saturated(double value);

// Towards zero. Fails unless the divisor is above 0.
int quotient(int dividend, int divisor);

// The same axis, counted from the first.
int axis_of(int axis, int rank);

}  // namespace kestrel::models
