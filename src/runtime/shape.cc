#include "runtime/shape.h"

#include <cstdio>

#include "runtime/error.h"

namespace kestrel {

Dims::Dims(std::span<const int> values) {
  for (const int value : values) push_back(value);
}

Dims Dims::filled(int size, int value) {
  Dims dims;
  for (int i = 0; i < size; ++i) dims.push_back(value);
  return dims;
}

void Dims::push_back(int value) {
  if (size_ == kMaxRank) {
    fail_limit("a tensor's rank is above the limit of %d axes.", kMaxRank);
  }
  values_[size_++] = value;
}

Dims Dims::slice(int first, int last) const {
  return Dims(std::span(begin() + first, begin() + last));
}

Dims Dims::permuted(const Dims& order) const {
  Dims result;
  for (const int axis : order) result.push_back(values_[axis]);
  return result;
}

int Dims::product() const {
  int product = 1;
  for (const int value : *this) product *= value;
  return product;
}

bool operator==(const Dims& a, const Dims& b) {
  if (a.size() != b.size()) return false;
  for (int axis = 0; axis < a.size(); ++axis) {
    if (a[axis] != b[axis]) return false;
  }
  return true;
}

int checked_count(const Shape& shape, DType dtype) {
  int64_t bytes = size_of(dtype);
  for (const int size : shape) {
    if (size < 0) fail("the shape %s has a negative size.", text(shape).data());
    bytes *= std::max(size, 1);
    if (bytes > kMaxTensorBytes) {
      fail_limit("%s of shape %s is above the limit of %d bytes for one tensor.", name_of(dtype),
                 text(shape).data(), kMaxTensorBytes);
    }
  }
  return shape.product();
}

int checked_size(int64_t size) {
  if (size > kMaxTensorBytes) {
    fail_limit("an axis of %lld elements is above the limit of %d bytes for one tensor.",
               static_cast<long long>(size), kMaxTensorBytes);
  }
  if (size < 0) fail("an axis would have the negative size %lld.", static_cast<long long>(size));
  return static_cast<int>(size);
}

Dims dense_strides(const Shape& shape) {
  Dims strides = shape;
  for (int axis = shape.size() - 1, stride = 1; axis >= 0; --axis) {
    strides[axis] = stride;
    stride *= shape[axis];
  }
  return strides;
}

Shape broadcast(const Shape& a, const Shape& b) {
  Shape result = a.size() >= b.size() ? a : b;
  const Shape& shorter = a.size() >= b.size() ? b : a;
  for (int axis = 0; axis < shorter.size(); ++axis) {
    int& size = result[result.size() - shorter.size() + axis];
    if (size == 1) {
      size = shorter[axis];
    } else if (shorter[axis] != 1 && shorter[axis] != size) {
      fail("Operands could not be broadcast together with shapes %s and %s.", text(a).data(),
           text(b).data());
    }
  }
  return result;
}

Dims broadcast_strides(const Shape& shape, const Shape& target) {
  const Dims dense = dense_strides(shape);
  Dims strides = Dims::filled(target.size() - shape.size(), 0);
  for (int axis = 0; axis < shape.size(); ++axis) {
    strides.push_back(shape[axis] == 1 ? 0 : dense[axis]);
  }
  return strides;
}

std::array<char, 200> text(const Dims& dims) {
  std::array<char, 200> result{'['};
  size_t length = 1;
  for (int axis = 0; axis < dims.size(); ++axis) {
    length += std::snprintf(&result[length], result.size() - length, axis == 0 ? "%d" : ",%d",
                            dims[axis]);
  }
  result[length] = ']';
  return result;
}

}  // namespace kestrel
