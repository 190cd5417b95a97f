// The elementwise functions. table.cc has a row for each, with its name and its loops.
#pragma once

#include <array>

#include "kestrel.h"
#include "runtime/dtype.h"

namespace kestrel {

inline constexpr int kFirstBinary = 64;
inline constexpr int kFirstOther = 128;

// A code of the C ABI, or one of the few functions that have none. Only those that some rule or op
// mentions need a name here.
enum class ElementFunction : uint8_t {
  kRelu = KESTREL_UNARY_RELU,
  kRelu6 = KESTREL_UNARY_RELU6,
  kSquare = KESTREL_UNARY_SQUARE,
  kRound = KESTREL_UNARY_ROUND,
  kAdd = kFirstBinary + KESTREL_BINARY_ADD,
  kSub = kFirstBinary + KESTREL_BINARY_SUB,
  kMul = kFirstBinary + KESTREL_BINARY_MUL,
  kDiv = kFirstBinary + KESTREL_BINARY_DIV,
  kMinimum = kFirstBinary + KESTREL_BINARY_MINIMUM,
  kMaximum = kFirstBinary + KESTREL_BINARY_MAXIMUM,
  kPow = kFirstBinary + KESTREL_BINARY_POW,
  kSquaredDifference = kFirstBinary + KESTREL_BINARY_SQUARED_DIFFERENCE,
  kPrelu = kFirstBinary + KESTREL_BINARY_PRELU,
  kLess = kFirstBinary + KESTREL_BINARY_LESS,
  kNormFactor = kFirstOther,  // scale / sqrt(variance + epsilon), of those three
  kSelect,                    // of a bool condition and two operands
  kCast,
  // The ways in which exporters spell a PReLU of x and a slope. They differ at -0 and infinity.
  kPreluByMinimum,    // relu(x) + min(x, 0) * slope
  kPreluFromZero,     // max(0, x) + min(0, x) * slope
  kPreluByMagnitude,  // relu(x) + (x - |x|) * slope
};

constexpr ElementFunction unary_function(kestrel_unary_op code) {
  return static_cast<ElementFunction>(code);
}
constexpr ElementFunction binary_function(kestrel_binary_op code) {
  return static_cast<ElementFunction>(kFirstBinary + code);
}

struct ElementCode {
  ElementFunction function;
  DType dtype;                     // of the operands, a condition aside
  DType target = DType::kFloat32;  // of a cast

  friend bool operator==(const ElementCode&, const ElementCode&) = default;
};

// Computes `count` elements from up to three dense operands. `out` may be one of the operands that
// have its element size. The count is a multiple of kLoopUnit, except for int64, uint64 and
// float64 operands of a unary or binary function, where it may be any.
using ElementLoop = void (*)(const void* a, const void* b, const void* c, void* out, int count);

// The lanes past a tensor's end hold junk, on which a loop must not trap.
inline constexpr int kLoopUnit = 16;

struct ElementOp {
  ElementLoop loop = nullptr;  // null where the function has none for the dtype
  DType result = DType::kFloat32;
  uint8_t cycles = 1;  // for four elements, roughly
};

ElementOp op_of(const ElementCode& code);
// Null if there is no such function.
const char* name_of(ElementFunction function);

// Adds the float32, int32 or complex64 terms to `sum` in their order, on the calling thread. All
// are whole Buffers of `bytes`.
inline constexpr int kTermsInPass = 4;
void add_terms(DType dtype, const std::array<const void*, kTermsInPass>& terms, int bytes,
               void* sum);

}  // namespace kestrel
