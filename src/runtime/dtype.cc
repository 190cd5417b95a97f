#include "runtime/dtype.h"

#include <bit>
#include <cmath>

namespace kestrel {

Element to_element(double value, DType dtype) {
  if (dtype == DType::kBool) return value != 0 ? 1 : 0;
  if (dtype != DType::kInt32) return std::bit_cast<uint32_t>(static_cast<float>(value));
  if (!std::isfinite(value)) return 0;
  return static_cast<uint32_t>(static_cast<int64_t>(std::fmod(value, 0x1p32)));
}

}  // namespace kestrel
