#pragma once

#include <array>
#include <cstdint>

namespace kestrel {

// In the order of their codes in the C ABI.
enum class DType : uint8_t {
  kFloat32,
  kInt32,
  kBool,
  kComplex64,
  kInt8,
  kUint8,
  kInt16,
  kUint16,
  kUint32,
  kInt64,
  kUint64,
  kFloat16,
  kFloat64,
};

enum class NumberKind : uint8_t { kFloat, kSigned, kUnsigned, kBool, kComplex };

struct DTypeInfo {
  const char* name;
  uint8_t size;
  NumberKind kind;
  // The dtype whose kernels do its arithmetic, which holds each of its values.
  DType arithmetic;
};

inline constexpr auto kDTypes = std::to_array<DTypeInfo>({
    {"float32", 4, NumberKind::kFloat, DType::kFloat32},
    {"int32", 4, NumberKind::kSigned, DType::kInt32},
    {"bool", 1, NumberKind::kBool, DType::kBool},
    {"complex64", 8, NumberKind::kComplex, DType::kComplex64},
    {"int8", 1, NumberKind::kSigned, DType::kInt32},
    {"uint8", 1, NumberKind::kUnsigned, DType::kInt32},
    {"int16", 2, NumberKind::kSigned, DType::kInt32},
    {"uint16", 2, NumberKind::kUnsigned, DType::kInt32},
    {"uint32", 4, NumberKind::kUnsigned, DType::kInt64},
    {"int64", 8, NumberKind::kSigned, DType::kInt64},
    {"uint64", 8, NumberKind::kUnsigned, DType::kUint64},
    {"float16", 2, NumberKind::kFloat, DType::kFloat32},
    {"float64", 8, NumberKind::kFloat, DType::kFloat64},
});
inline constexpr int kDTypeCount = kDTypes.size();

constexpr int size_of(DType dtype) { return kDTypes[static_cast<int>(dtype)].size; }
constexpr const char* name_of(DType dtype) { return kDTypes[static_cast<int>(dtype)].name; }
constexpr NumberKind kind_of(DType dtype) { return kDTypes[static_cast<int>(dtype)].kind; }
constexpr DType arithmetic_of(DType dtype) { return kDTypes[static_cast<int>(dtype)].arithmetic; }

constexpr bool is_float(DType dtype) { return kind_of(dtype) == NumberKind::kFloat; }
constexpr bool is_integer(DType dtype) {
  return kind_of(dtype) == NumberKind::kSigned || kind_of(dtype) == NumberKind::kUnsigned;
}
constexpr bool is_byte(DType dtype) { return dtype == DType::kInt8 || dtype == DType::kUint8; }

// Calls `body` with the unsigned integer of `size` bytes, which is all that moving data needs.
template <class Body>
void with_element_size(int size, const Body& body) {
  if (size == 4) return body(uint32_t{});
  if (size == 1) return body(uint8_t{});
  size == 2 ? body(uint16_t{}) : body(uint64_t{});
}

// One element of any dtype, as its bytes in memory order, followed by zeros.
using Element = uint64_t;

// Converts as storing to a JavaScript typed array does: an integer is truncated and wraps, and
// comes out as 0 for NaN and infinity.
Element to_element(double value, DType dtype);

// The least and the greatest element of a dtype that is not complex.
Element lowest_of(DType dtype);
Element highest_of(DType dtype);

}  // namespace kestrel
