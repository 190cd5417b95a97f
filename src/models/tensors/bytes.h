// Quantization, and products of bytes, whose sums are exact.
#pragma once

#include "models/tensors/arithmetic.h"
#include "models/tensors/windows.h"

namespace kestrel::models {

// The least and the greatest value of an integer type.
struct Bounds {
  double low;
  double high;
};

Bounds bounds_of(DType dtype, int bits = 0);

// From real numbers to the nearest integers of that many bits. `zero` has their dtype.
Tensor quantize(In x, In scale, In zero, int bits = 0);
// The integers as floats, less their zero point, which may be absent.
Tensor centred(In x, In zero);
// The scale and the uint8 zero point of dynamic quantization.
Tensors fit_quantization(In x);

// Zero points or a bias as int32, with `count` elements. One that is absent is 0.
Tensor int32_vector(In x, int count = 1);

// The int32 sums. Each zero point is int32.
Tensor multiply_bytes(In x, In zero, In weights, In zeros);
Tensor convolve_bytes(In x, In zero, In filter, In zeros, const Window& window, int groups);

// A linear `product` of int8, on floats. Each slice along their first axis goes in as two bytes an
// element, which hold it to 2^-16 of its largest. The result is in units of the weights' scale.
Tensor in_two_bytes(In x, FunctionRef<Tensor(In)> product);

// `zero` is int32.
Tensor requantize(In sums, In bias, In factor, In zero, DType dtype, Bounds bounds);

// Each of the 256 bytes, in the order in which look_up wants their table.
Tensor all_bytes(DType dtype);
Tensor look_up(In x, In table);

}  // namespace kestrel::models
