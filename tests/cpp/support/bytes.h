// Random bytes with their zero points.
#pragma once

#include "support/arrays.h"

namespace kestrel::test {

constexpr int least_of(kestrel_dtype dtype) { return dtype == KESTREL_INT8 ? -128 : 0; }

// Runs the test with each tile that this CPU has.
void on_each_byte_tile(const std::function<void()>& test);

// The elements of `array`, stored in that dtype.
Owned as_bytes(const Owned& array, kestrel_dtype dtype);
Array read_bytes(const Owned& bytes);

struct Bytes {
  // With `by_column`, it may have a zero point for each place along the last axis.
  Bytes(Random& random, const Sizes& shape, bool by_column = false);

  [[nodiscard]] Owned upload() const { return as_bytes(Owned(stored), dtype); }

  kestrel_dtype dtype;
  Array stored;
  Array zero_points;
  Array centred;
};

// The operands of kestrel_requantize, which make use of the range of a byte.
struct Requantization {
  Requantization(Random& random, const Array& sums);

  [[nodiscard]] Owned of(kestrel_tensor sums) const;

  kestrel_dtype dtype;
  Array bias;
  Array factors;
  int zero;
  int low;
  int high;
  Array expected;
};

}  // namespace kestrel::test
