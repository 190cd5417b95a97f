#include "kernels/elementwise/loop.h"

namespace kestrel {
namespace {

using namespace simd;

// All bits set is a NaN.
F32 nan_with(F32 result, F32 operand) { return as<F32>(as<I32>(result) | (operand != operand)); }

constexpr auto kAdd = [](auto a, auto b) { return a + b; };
constexpr auto kSub = [](auto a, auto b) { return a - b; };
constexpr auto kMul = [](auto a, auto b) { return a * b; };
constexpr auto kDiv = [](F32 a, F32 b) { return a / b; };
constexpr auto kMinFloat = [](F32 a, F32 b) { return nan_with(min(a, b), b); };
constexpr auto kMaxFloat = [](F32 a, F32 b) { return nan_with(max(a, b), b); };
constexpr auto kMinInt = [](I32 a, I32 b) { return min(a, b); };
constexpr auto kMaxInt = [](I32 a, I32 b) { return max(a, b); };
constexpr auto kPrelu = [](F32 a, F32 b) { return prelu(a, b); };

constexpr auto kTable = [] {
  std::array<ElementOps, 7> t{};
  t[KESTREL_BINARY_ADD] = {on_float32<kAdd>(1, Role::kAdd), on_int32<kAdd, uint32_t>()};
  t[KESTREL_BINARY_SUB] = {on_float32<kSub>(1, Role::kSub), on_int32<kSub, uint32_t>()};
  t[KESTREL_BINARY_MUL] = {on_float32<kMul>(1, Role::kMul), on_int32<kMul, uint32_t>()};
  t[KESTREL_BINARY_DIV] = {on_float32<kDiv>(4)};
  t[KESTREL_BINARY_MINIMUM] = {on_float32<kMinFloat>(2, Role::kMinimum), on_int32<kMinInt>()};
  t[KESTREL_BINARY_MAXIMUM] = {on_float32<kMaxFloat>(2, Role::kMaximum), on_int32<kMaxInt>()};
  t[KESTREL_BINARY_PRELU] = {on_float32<kPrelu>(2, Role::kPrelu)};
  return t;
}();

}  // namespace

const ElementOps* binary_ops(kestrel_binary_op code) {
  return static_cast<unsigned>(code) < kTable.size() ? &kTable[code] : nullptr;
}

}  // namespace kestrel
