#include "runtime/dtype.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace kestrel {
namespace {

Element all_bits_of(DType dtype) { return UINT64_MAX >> (64 - 8 * size_of(dtype)); }

uint64_t wrapped(double value) {
  if (std::abs(value) < 0x1p63) return static_cast<int64_t>(value);
  if (!std::isfinite(value)) return 0;
  const double size = std::abs(value);
  const auto rest = static_cast<uint64_t>(size - std::floor(size * 0x1p-64) * 0x1p64);
  return value < 0 ? -rest : rest;
}

// Rounds once. By way of float32, a value just beside a tie would become one.
uint16_t to_float16(double value) {
  const auto bits = std::bit_cast<uint64_t>(value);
  const int sign = static_cast<int>(bits >> 48) & 0x8000;
  if (std::isnan(value)) return sign | 0x7e00;
  if (std::abs(value) >= 65520) return sign | 0x7c00;
  const int exponent = std::max(static_cast<int>(bits >> 52 & 0x7ff) - 1023, -14);
  const auto scale = std::bit_cast<double>(static_cast<uint64_t>(1023 + 10 - exponent) << 52);
  // The leading one of the significand carries into the exponent.
  return sign | (((exponent + 14) << 10) + static_cast<int>(std::rint(std::abs(value) * scale)));
}

}  // namespace

Element to_element(double value, DType dtype) {
  if (is_integer(dtype)) return wrapped(value) & all_bits_of(dtype);
  if (dtype == DType::kBool) return value != 0 ? 1 : 0;
  if (dtype == DType::kFloat64) return std::bit_cast<uint64_t>(value);
  if (dtype == DType::kFloat16) return to_float16(value);
  return std::bit_cast<uint32_t>(static_cast<float>(value));
}

Element lowest_of(DType dtype) {
  if (is_float(dtype)) return to_element(-INFINITY, dtype);
  return kind_of(dtype) == NumberKind::kSigned ? highest_of(dtype) + 1 : 0;
}

Element highest_of(DType dtype) {
  if (!is_integer(dtype)) return to_element(INFINITY, dtype);
  return all_bits_of(dtype) >> (kind_of(dtype) == NumberKind::kSigned ? 1 : 0);
}

}  // namespace kestrel
