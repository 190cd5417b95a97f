// The elementwise functions, and where their loops are found.
#pragma once

#include <array>

#include "runtime/dtype.h"

namespace kestrel {

// Those of one and of two operands are in the order of their codes in the C ABI.
// clang-format off
enum class ElementFunction : uint8_t {
  kNeg, kRelu, kRelu6, kAbs, kSign, kSquare, kCeil, kFloor, kRound, kReciprocal, kSqrt, kRsqrt,
  kExp, kExpm1, kLog, kLog1p, kSigmoid, kSoftplus, kElu, kSelu, kErf, kSin, kCos, kTan, kAsin,
  kAcos, kAtan, kSinh, kCosh, kTanh, kAsinh, kAcosh, kAtanh, kIsNan, kIsInf, kIsFinite, kNot, kReal,
  kImag,

  kAdd, kSub, kMul, kDiv, kFloorDiv, kMod, kMinimum, kMaximum, kPow, kSquaredDifference, kStep,
  kPrelu, kEluBackprop, kAtan2, kComplex, kEqual, kNotEqual, kLess, kLessEqual, kAnd, kOr, kXor,

  kToFloat32, kToInt32, kToBool,  // from another of the three
  kSelect,                        // of a bool condition and two operands
  kNormFactor,                    // scale / sqrt(variance + epsilon), of those three
};
// clang-format on

struct ElementCode {
  ElementFunction function;
  DType dtype;  // of the operands, a condition aside

  friend bool operator==(const ElementCode&, const ElementCode&) = default;
};

// Computes `count` elements from up to three dense operands. `out` may be one of the operands that
// have its element size.
using ElementLoop = void (*)(const void* a, const void* b, const void* c, void* out, int count);

struct ElementOp {
  ElementLoop loop = nullptr;  // null where the function does not take the dtype
  DType result = DType::kFloat32;
  int cycles = 1;  // for four elements, roughly
};

ElementOp op_of(const ElementCode& code);

// Adds the terms to `sum` in their order, on the calling thread. All are whole Buffers of `bytes`.
inline constexpr int kTermsInPass = 4;
void add_terms(DType dtype, const std::array<const void*, kTermsInPass>& terms, int bytes,
               void* sum);

}  // namespace kestrel
