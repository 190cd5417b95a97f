#include "models/tensors/ints.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "runtime/error.h"
#include "runtime/shape.h"

namespace kestrel::models {

Ints::Ints(std::initializer_list<int> values) : Ints(std::span(values)) {}
Ints::Ints(std::span<const int> values) : values_(values.begin(), values.end()) {}
Ints::Ints(const Ints& other) : Ints(std::span(other.values_)) {}
Ints::~Ints() = default;

Ints& Ints::operator=(Ints other) noexcept {
  values_.swap(other.values_);
  return *this;
}

Ints Ints::filled(int count, int value) {
  if (count < 0) fail("a list cannot have %d entries.", count);
  if (count > kLongest) fail_limit("a list is above the limit of %d entries.", kLongest);
  Ints list;
  list.values_.assign(count, value);
  return list;
}

Ints Ints::up_to(int count) {
  Ints list = filled(count, 0);
  std::iota(list.begin(), list.end(), 0);
  return list;
}

int& Ints::operator[](int place) {
  if (place < -size() || place >= size()) fail("%s has no entry %d.", text().c_str(), place);
  return values_[place < 0 ? place + size() : place];
}

int Ints::operator[](int place) const { return const_cast<Ints&>(*this)[place]; }

int Ints::at_or(int place, int fallback) const {
  return place >= -size() && place < size() ? (*this)[place] : fallback;
}

void Ints::push_back(int value) {
  if (values_.empty()) values_.reserve(6);
  values_.push_back(value);
}

Ints Ints::part(int first, int last) const {
  const auto place = [&](int at) { return std::clamp(at < 0 ? at + size() : at, 0, size()); };
  return Ints(std::span(begin() + place(first), begin() + std::max(place(first), place(last))));
}

Ints Ints::with(int place, int value) const {
  Ints copy = *this;
  copy[place] = value;
  return copy;
}

int Ints::find(int value) const {
  for (int place = 0; place < size(); ++place) {
    if (values_[place] == value) return place;
  }
  return -1;
}

int Ints::product() const {
  double product = 1;
  for (const int value : values_) product *= value;
  if (!(std::abs(product) <= kMaxTensorBytes)) {
    fail_limit("the shape %s is above the limit of %d bytes.", text().c_str(), kMaxTensorBytes);
  }
  return static_cast<int>(product);
}

std::string Ints::text() const {
  std::string text = "[";
  for (const int value : part(0, 2 * kMaxRank)) {
    if (text.size() > 1) text += ',';
    text += std::to_string(value);
  }
  return text += ']';
}

Ints operator+(const Ints& a, const Ints& b) {
  Ints sum = Ints::filled(a.size() + b.size(), 0);
  std::copy(b.begin(), b.end(), std::copy(a.begin(), a.end(), sum.begin()));
  return sum;
}

bool operator==(const Ints& a, const Ints& b) { return a.values_ == b.values_; }

int saturated(double value) {
  return std::isnan(value) ? 0 : static_cast<int>(std::clamp<double>(value, INT_MIN, INT_MAX));
}

int quotient(int dividend, int divisor) {
  if (divisor <= 0) fail("a size or a stride is %d, but must be at least 1.", divisor);
  return dividend / divisor;
}

int axis_of(int axis, int rank) {
  if (axis < -rank || axis >= rank) fail("axis %d is out of range for rank %d.", axis, rank);
  return axis < 0 ? axis + rank : axis;
}

}  // namespace kestrel::models
