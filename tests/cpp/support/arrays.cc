#include "support/arrays.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>
#include <string_view>

namespace kestrel::test {

Array::Array(Sizes sizes, double value, kestrel_dtype type)
    : shape(std::move(sizes)),
      dtype(type),
      values(std::reduce(shape.begin(), shape.end(), 1, std::multiplies()), value) {}

Array transposed(const Array& array, const Sizes& order) {
  const int rank = static_cast<int>(order.size());
  Sizes strides(rank, 1);
  for (int axis = rank - 1; axis > 0; --axis) strides[axis - 1] = strides[axis] * array.shape[axis];
  Array result = array;
  for (int axis = 0; axis < rank; ++axis) result.shape[axis] = array.shape[order[axis]];
  for (int i = 0; i < result.count(); ++i) {
    int source = 0;
    for (int axis = rank - 1, rest = i; axis >= 0; rest /= result.shape[axis--]) {
      source += rest % result.shape[axis] * strides[order[axis]];
    }
    result[i] = array[source];
  }
  return result;
}

void require_ok(kestrel_status status) {
  if (status != KESTREL_OK) throw std::runtime_error(kestrel_last_error());
}

Owned::Owned(const Array& array) {
  void* data = nullptr;
  require_ok(
      kestrel_create(array.dtype, array.shape.data(), std::ssize(array.shape), &data, &handle_));
  if (array.dtype == KESTREL_INT32) {
    std::ranges::copy(array.values, static_cast<int32_t*>(data));
  } else {
    std::ranges::copy(array.values, static_cast<float*>(data));
  }
}

Owned::~Owned() {
  if (handle_ != 0) EXPECT_EQ(kestrel_release(handle_), KESTREL_OK);
}

Array Owned::read() const {
  kestrel_tensor_info info;
  const void* data = nullptr;
  require_ok(kestrel_describe(handle_, &info));
  require_ok(kestrel_read(handle_, &data));
  Array array({info.shape, info.shape + info.rank}, 0, info.dtype);
  if (info.dtype == KESTREL_INT32) {
    std::copy_n(static_cast<const int32_t*>(data), array.count(), array.values.begin());
  } else {
    std::copy_n(static_cast<const float*>(data), array.count(), array.values.begin());
  }
  return array;
}

testing::AssertionResult matches(const Array& actual, const Array& expected, double tolerance) {
  if (actual.shape != expected.shape || actual.dtype != expected.dtype) {
    return testing::AssertionFailure()
           << "dtype " << actual.dtype << testing::PrintToString(actual.shape)
           << " should be dtype " << expected.dtype << testing::PrintToString(expected.shape);
  }
  double largest = 0;
  for (const double value : expected.values) {
    if (std::isfinite(value)) largest = std::max(largest, std::abs(value));
  }
  for (int i = 0; i < expected.count(); ++i) {
    if (actual[i] == expected[i] || std::abs(actual[i] - expected[i]) <= tolerance * largest ||
        (std::isnan(actual[i]) && std::isnan(expected[i]))) {
      continue;
    }
    return testing::AssertionFailure()
           << "element " << i << " of " << testing::PrintToString(actual.shape) << " is "
           << actual[i] << " and should be " << expected[i];
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult refused(kestrel_status status, const char* words,
                                 kestrel_status expected) {
  const std::string_view message = status == KESTREL_OK ? "" : kestrel_last_error();
  if (status == expected && message.find(words) != std::string_view::npos) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "status " << status << ", \"" << message << '"';
}

// The standard distributions differ between libraries.
int Random::between(int low, int high) {
  return static_cast<int>(low + engine_() % (int64_t{high} - low + 1));
}

int Random::pick(std::initializer_list<int> choices) {
  return choices.begin()[between(0, static_cast<int>(choices.size()) - 1)];
}

Array Random::array(const Sizes& shape, int low, int high, kestrel_dtype dtype) {
  Array result(shape, 0, dtype);
  for (double& value : result.values) value = between(low, high);
  return result;
}

}  // namespace kestrel::test
