#include "kernels/elementwise/loop.h"

namespace kestrel {
namespace {

using namespace simd;

constexpr auto kNeg = [](auto x) { return -x; };
constexpr auto kRelu = [](auto x) { return max(x, decltype(x){}); };
constexpr auto kRelu6 = [](auto x) { return min(kRelu(x), decltype(x){} + 6); };

constexpr auto kTable = [] {
  std::array<ElementOps, 3> t{};
  t[KESTREL_UNARY_NEG] = {on_float32<kNeg>(), on_int32<kNeg, uint32_t>()};
  t[KESTREL_UNARY_RELU] = {on_float32<kRelu>(1, Role::kRelu), on_int32<kRelu>()};
  t[KESTREL_UNARY_RELU6] = {on_float32<kRelu6>(1, Role::kRelu6), on_int32<kRelu6>()};
  return t;
}();

}  // namespace

const ElementOps* unary_ops(kestrel_unary_op code) {
  return static_cast<unsigned>(code) < kTable.size() ? &kTable[code] : nullptr;
}

}  // namespace kestrel
