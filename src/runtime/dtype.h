#pragma once

#include <array>
#include <cstdint>

namespace kestrel {

enum class DType : uint8_t { kFloat32, kInt32, kBool, kComplex64 };
inline constexpr int kDTypeCount = 4;

constexpr int size_of(DType dtype) {
  constexpr std::array<int, kDTypeCount> kSizes{4, 4, 1, 8};
  return kSizes[static_cast<int>(dtype)];
}

constexpr const char* name_of(DType dtype) {
  constexpr std::array<const char*, kDTypeCount> kNames{"float32", "int32", "bool", "complex64"};
  return kNames[static_cast<int>(dtype)];
}

// One element of any dtype, as its bytes in memory order.
using Element = uint64_t;

// Converts as storing to a JavaScript typed array does: int32 truncates and wraps.
Element to_element(double value, DType dtype);

}  // namespace kestrel
