#include "models/tensors/bytes.h"

#include <cmath>
#include <cstring>

#include "models/tensors/layout.h"
#include "runtime/shape.h"

namespace kestrel::models {

Bounds bounds_of(DType dtype, int bits) {
  const double count = std::ldexp(1, bits);
  const double low = kind_of(dtype) == NumberKind::kSigned ? -count / 2 : 0;
  return {low, low + count - 1};
}

Tensor quantize_centred(In x, In scale, In zero, Bounds bounds) {
  return clamp(round(x / scale), bounds.low - zero, bounds.high - zero);
}

Tensor centred(In x, In zero) { return zero ? as_float(x) - as_float(zero) : as_float(x); }

Tensor pack_bytes(In weights, const Ints& order, In zeros) {
  void* data = nullptr;
  const Tensor words = Tensor::create(kInt32, {ceil_div(weights.count(), 4)}, data);
  std::memcpy(data, weights.elements(), weights.count());
  Call c;
  return c.give(kestrel_pack_bytes(c(words), weights.dtype() == kInt8, weights.shape().begin(),
                                   weights.rank(), order.begin(), order.size(),
                                   c(zeros ? cast(zeros, kInt32) : scalar(0, kInt32)), c.out));
}

Tensor signed_zero(DType dtype, In zero) {
  return (zero ? cast(zero, kInt32) : scalar(0, kInt32)) - (dtype == kUint8 ? 128 : 0);
}

Tensor multiply_bytes(In x, In zero, In packed, int columns) {
  Call c;
  return c.give(kestrel_byte_matmul(c(x), c(zero), c(packed), columns, c.out));
}

Tensor convolve_bytes(In x, In zero, In packed, const Ints& shape, const Window& window) {
  const kestrel_window moving = window_for(window, shape.part(0, -2));
  const Ints filter = lifted(shape, 0);
  Call c;
  return lowered(c.give(kestrel_byte_conv2d(c(reshape(x, lifted(x.shape(), 1))), c(zero), c(packed),
                                            filter.begin(), filter.size(), &moving, c.out)),
                 x.rank());
}

Tensors fit_bytes(In x) {
  Call c;
  return c.give_both(kestrel_fit_bytes(c(x), c.out, c.second));
}

}  // namespace kestrel::models
