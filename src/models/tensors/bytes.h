// Quantization, and products with weights of 8 bits, whose sums are exact. Between ops, a quantized
// value travels centred: as a float, less its zero point.
#pragma once

#include "models/tensors/arithmetic.h"
#include "models/tensors/windows.h"

namespace kestrel::models {

// The least and the greatest value of an integer type.
struct Bounds {
  double low;
  double high;
};

Bounds bounds_of(DType dtype, int bits);

constexpr bool is_byte(DType dtype) { return dtype == kInt8 || dtype == kUint8; }

// From real numbers to the nearest quantized values, centred. `zero` is a float.
Tensor quantize_centred(In x, In scale, In zero, Bounds bounds);
// From stored integers. `zero` may be absent.
Tensor centred(In x, In zero);

// `order` takes the axes to [...window, inputs, outputs]. `zeros` may be absent.
Tensor pack_bytes(In weights, const Ints& order, In zeros);
// The zero point of activations of that dtype, as the products count it. `zero` may be absent.
Tensor signed_zero(DType dtype, In zero);

// The int32 sums of centred activations and packed weights. `shape` is theirs before packing.
Tensor multiply_bytes(In x, In zero, In packed, int columns);
Tensor convolve_bytes(In x, In zero, In packed, const Ints& shape, const Window& window);

// The scale and the signed zero point of dynamic quantization.
Tensors fit_bytes(In x);

}  // namespace kestrel::models
