#include "models/tflite/form.h"

#include <algorithm>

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
         std::ranges::all_of(scales, [](double scale) { return scale > 0; });
}

Bounds Form::centred_bounds() const {
  const auto [low, high] = bounds_of(type->dtype, type->bits);
  return {low - zero(), high - zero()};
}

Tensor Form::centred_from_stored(In x) const {
  const bool is_centred = std::ranges::all_of(zeros, [](double zero) { return zero == 0; });
  return is_centred ? as_float(x) : as_float(x) - spread(zeros, axis, x);
}

Tensor Form::real_from_centred(In x) const { return x * spread(scales, axis, x); }

Tensor Form::centred_from_real(In x) const {
  return clamp(round(as_float(x) / scales[0]), centred_bounds().low, centred_bounds().high);
}

Tensor Form::stored_from_centred(In x) const {
  return cast(zeros.empty() ? x : x + spread(zeros, axis, x), type->dtype);
}

}  // namespace kestrel::models::tflite
