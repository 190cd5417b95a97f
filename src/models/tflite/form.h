// The type and the quantization of a tensor, and the conversions that follow from them.
#pragma once

#include "models/constants.h"
#include "models/tensors/bytes.h"

namespace kestrel::models::tflite {

struct Form {
  [[nodiscard]] bool is_quantized() const { return !scales.empty(); }
  // Whether it is bytes with one scale, or with one for each of `count` places along `along_axis`.
  [[nodiscard]] bool is_bytes(int along_axis = -1, int count = 1) const;
  // Of one that has one scale.
  [[nodiscard]] double zero() const { return zeros.empty() ? 0 : zeros[0]; }
  // The stored integers that stand for the real numbers within `reals`.
  [[nodiscard]] Bounds bounds(Bounds reals) const;

  [[nodiscard]] Tensor real_from_stored(In x) const;
  [[nodiscard]] Tensor stored_from_real(In x) const;

  friend bool operator==(const Form&, const Form&) = default;

  const ElementType* type;
  // None, one, or one for each place along `axis`.
  std::vector<double> scales{};
  std::vector<double> zeros{};
  int axis = 0;
};

}  // namespace kestrel::models::tflite
