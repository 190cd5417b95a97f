// Tensors of every real dtype as plain numbers. A long double holds each of their values exactly.
#pragma once

#include "support/arrays.h"

namespace kestrel::test {

using Number = long double;

inline constexpr std::array<kestrel_dtype, 8> kIntegers{
    KESTREL_INT8,  KESTREL_UINT8,  KESTREL_INT16, KESTREL_UINT16,
    KESTREL_INT32, KESTREL_UINT32, KESTREL_INT64, KESTREL_UINT64};
inline constexpr std::array<kestrel_dtype, 3> kFloats{KESTREL_FLOAT16, KESTREL_FLOAT32,
                                                      KESTREL_FLOAT64};

int bytes_of(kestrel_dtype dtype);
bool is_float(kestrel_dtype dtype);
// Of an integer dtype.
Number lowest_of(kestrel_dtype dtype);
Number highest_of(kestrel_dtype dtype);

// What kestrel_cast makes of a number.
Number converted(Number x, kestrel_dtype dtype);

struct Numbers {
  // The values are converted.
  Numbers(kestrel_dtype dtype, Sizes shape, std::vector<Number> values);
  static Numbers read(kestrel_tensor x);

  [[nodiscard]] Owned upload() const;
  [[nodiscard]] int count() const { return static_cast<int>(values.size()); }

  kestrel_dtype dtype;
  Sizes shape;
  std::vector<Number> values;
};

// With small numbers and the dtype's extremes, and for a float also NaN, infinities and both zeros.
Numbers wild_numbers(Random& random, kestrel_dtype dtype, const Sizes& shape);
// An integer's are wild. A float's are small multiples of a quarter, whose sums are exact.
Numbers summable_numbers(Random& random, kestrel_dtype dtype, const Sizes& shape);

// `tolerance` is a share of each expected value. NaN matches NaN.
testing::AssertionResult holds(kestrel_tensor actual, const Numbers& expected,
                               double tolerance = 0);

}  // namespace kestrel::test
