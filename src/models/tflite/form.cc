#include "models/tflite/form.h"

#include <algorithm>
#include <cmath>

#include "models/tensors/layout.h"

namespace kestrel::models::tflite {
namespace {

// The runtime also takes a bias whose axis is that of its filter.
Tensor spread(const std::vector<double>& values, int axis, In x) {
  return along(tensor_of(values), x.rank() == 1 ? 0 : axis, x.rank());
}

}  // namespace

bool Form::is_bytes(int along_axis, int count) const {
  const bool fits = scales.size() == 1 || (axis == along_axis && std::ssize(scales) == count);
  return type->bits == 8 && is_byte(type->dtype) && fits && zeros.size() == scales.size() &&
         std::ranges::all_of(zeros,
                             [whole = bounds_of(type->dtype)](double zero) {
                               return zero >= whole.low && zero <= whole.high;
                             }) &&
         std::ranges::all_of(scales, [](double scale) { return scale > 0; });
}

Bounds Form::bounds(Bounds reals) const {
  const auto [low, high] = bounds_of(type->dtype, type->bits);
  const auto stored = [&](double real) {
    const float place = static_cast<float>(real / scales[0]) + static_cast<float>(zero());
    return std::clamp<double>(std::rint(place), low, high);
  };
  return {stored(reals.low), stored(reals.high)};
}

Tensor Form::real_from_stored(In x) const {
  const bool is_centred = std::ranges::all_of(zeros, [](double zero) { return zero == 0; });
  return centred(x, is_centred ? Tensor() : spread(zeros, axis, x)) * spread(scales, axis, x);
}

// LiteRT multiplies by the reciprocal.
Tensor Form::stored_from_real(In x) const {
  return quantize(as_float(x) * (1 / scales[0]), scalar(1), scalar(zero(), type->dtype),
                  type->bits);
}

}  // namespace kestrel::models::tflite
