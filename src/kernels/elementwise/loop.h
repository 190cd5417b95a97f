// The inner loops of elementwise ops, and the tables that hold them.
#pragma once

#include <array>

#include "kernels/simd.h"
#include "runtime/dtype.h"

namespace kestrel {

// Loops run over a multiple of this many elements. The lanes past a tensor's end hold junk, on
// which a loop must not trap.
inline constexpr int kLoopStep = 16;

// Computes `count` elements from up to three dense operands. `out` may be one of the operands that
// have its element size.
using ElementLoop = void (*)(const void* a, const void* b, const void* c, void* out, int count);

// What an op means to the epilogue of a convolution or matrix product.
enum class Role : uint8_t { kNone, kAdd, kSub, kMul, kMinimum, kMaximum, kRelu, kRelu6, kPrelu };

// An op on operands of one dtype.
struct ElementOp {
  ElementLoop loop = nullptr;  // null where the op does not take that dtype
  DType result = DType::kFloat32;
  int cycles = 1;  // for four elements, roughly
  Role role = Role::kNone;
};

// A row of the op tables, indexed by the operands' dtype.
using ElementOps = std::array<ElementOp, kDTypeCount>;

// Null for an unknown code.
const ElementOps* unary_ops(kestrel_unary_op code);
const ElementOps* binary_ops(kestrel_binary_op code);

// The loop that applies a function of one or two vectors of T.
template <class T, auto Function>
void map_loop(const void* a, const void* b, const void* /*c*/, void* out, int count) {
  using V = simd::Vector<T>;
  constexpr int kLanes = 16 / sizeof(T);
  const T* left = static_cast<const T*>(a);
  const T* right = static_cast<const T*>(b);
  T* to = static_cast<T*>(out);
  for (T* const end = to + count; to != end;) {
    simd::unroll<kLoopStep / kLanes>([&](int i) {
      const V x = simd::load(left + i * kLanes);
      if constexpr (std::is_invocable_v<decltype(Function), V>) {
        simd::store(to + i * kLanes, Function(x));
      } else {
        simd::store(to + i * kLanes, Function(x, simd::load(right + i * kLanes)));
      }
    });
    simd::pin(left += kLoopStep);
    simd::pin(to += kLoopStep);
    if constexpr (!std::is_invocable_v<decltype(Function), V>) simd::pin(right += kLoopStep);
  }
}

template <auto Function>
constexpr ElementOp on_float32(int cycles = 1, Role role = Role::kNone) {
  return {map_loop<float, Function>, DType::kFloat32, cycles, role};
}

// T is uint32_t for arithmetic that wraps.
template <auto Function, class T = int32_t>
constexpr ElementOp on_int32(int cycles = 1) {
  return {map_loop<T, Function>, DType::kInt32, cycles};
}

}  // namespace kestrel
