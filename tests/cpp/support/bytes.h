// Random weights of 8 bits, for kestrel_pack_bytes.
#pragma once

#include "support/arrays.h"

namespace kestrel::test {

// The elements as bytes, four in each int32.
Array words_of(const Array& array);

struct ByteWeights {
  ByteWeights(Random& random, const Sizes& shape);

  // From a random order of the axes.
  [[nodiscard]] Owned pack(Random& random) const;

  bool is_signed;
  Array stored;
  Array zero_points;
  Array centred;
};

}  // namespace kestrel::test
