// The attributes of ONNX's windows.
#pragma once

#include "models/onnx/ops/bytes.h"

namespace kestrel::models::onnx {

struct WindowAttributes {
  enum Mode : uint8_t { kStated, kValid, kUpper, kLower };

  explicit WindowAttributes(Node& node);

  // As it is stated, for a window of that size.
  [[nodiscard]] Window stated(const Ints& size) const;
  // With the pads for a channels-last `x`.
  [[nodiscard]] Window over(In x, const Ints& size) const;
  // The part of a SAME pad that comes before.
  [[nodiscard]] int first_half(int total) const {
    return mode == kUpper ? total >> 1 : total - (total >> 1);
  }

  Ints sizes;
  Ints strides;
  Ints dilations;
  Ints pads;
  int mode;
};

// The slot of the sums of a quantized convolution, channels-last. They are whole numbers: int32, or
// float32 where those hold them exactly.
int integer_convolution(Node& node, Quantized x, Quantized w);

}  // namespace kestrel::models::onnx
