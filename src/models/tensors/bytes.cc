#include "models/tensors/bytes.h"

#include <cfloat>
#include <cmath>

#include "models/tensors/layout.h"

namespace kestrel::models {

Bounds bounds_of(DType dtype, int bits) {
  const double count = std::ldexp(1, bits != 0 ? bits : 8 * size_of(dtype));
  const double low = kind_of(dtype) == NumberKind::kSigned ? -count / 2 : 0;
  return {low, low + count - 1};
}

Tensor quantize(In x, In scale, In zero, int bits) {
  const DType dtype = zero.dtype();
  if (!is_integer(dtype)) fail("it cannot quantize to %s.", name_of(dtype));
  if (is_byte(dtype) && bits % 8 == 0 && scale.count() == 1 && zero.count() == 1) {
    Call c;
    return c.give(kestrel_quantize(c(as_float(x)), c(as_float(scale)), c(cast(zero, kInt32)),
                                   static_cast<kestrel_dtype>(dtype), c.out));
  }
  const auto [low, high] = bounds_of(dtype, bits);
  return cast(clamp(round(as_float(x) / as_float(scale)) + as_float(zero), low, high), dtype);
}

Tensor centred(In x, In zero) { return zero ? as_float(x) - as_float(zero) : as_float(x); }

Tensors fit_quantization(In x) {
  Call c;
  const Tensors fitted = c.give_both(kestrel_fit_quantization(c(x), c.out, c.second));
  return {fitted[0], cast(fitted[1], kUint8)};
}

Tensor int32_vector(In x, int count) {
  return x ? broadcast_to(flatten(cast(x, kInt32)), {count}) : fill(kInt32, {count}, 0);
}

Tensor multiply_bytes(In x, In zero, In weights, In zeros) {
  Call c;
  return c.give(kestrel_integer_matmul(c(x), c(zero), c(weights), c(zeros), c.out));
}

Tensor convolve_bytes(In x, In zero, In filter, In zeros, const Window& window, int groups) {
  const kestrel_window moving = window_for(window, filter.shape().part(0, -2));
  Call c;
  return lowered(c.give(kestrel_integer_conv2d(c(reshape(x, lifted(x.shape(), 1))), c(zero),
                                               c(reshape(filter, lifted(filter.shape(), 0))),
                                               c(zeros), groups, &moving, c.out)),
                 x.rank());
}

Tensor in_two_bytes(In x, FunctionRef<Tensor(In)> product) {
  constexpr double kBase = 254;
  const Ints inner = Ints::up_to(x.rank()).part(1);
  // A maximum skips NaN, which the sum keeps.
  const Tensor largest = reduce(KESTREL_REDUCE_MAX, abs(x), inner, true) + sum(x * 0, inner);
  const Tensor unit = maximum(largest / 127, FLT_MIN);
  const Tensor steps = x / unit;
  const Tensor digits = concat({steps, (steps - round(steps)) * kBase}, 0);
  const Tensor sums = as_float(product(quantize(digits, scalar(1), scalar(0, kInt8))));
  const Tensors halves = split(sums, 0, {x.size(0), x.size(0)});
  return (halves[0] + halves[1] * (1 / kBase)) * unit;
}

Tensor requantize(In sums, In bias, In factor, In zero, DType dtype, Bounds bounds) {
  Call c;
  return c.give(kestrel_requantize(c(sums), c(bias), c(factor), c(zero),
                                   static_cast<kestrel_dtype>(dtype), saturated(bounds.low),
                                   saturated(bounds.high), c.out));
}

Tensor all_bytes(DType dtype) { return cast(counting(256), dtype); }

Tensor look_up(In x, In table) {
  Call c;
  return c.give(kestrel_look_up(c(x), c(table), c.out));
}

}  // namespace kestrel::models
