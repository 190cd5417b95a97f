#include "models/tflite/ops/ops.h"

#include <cmath>

namespace kestrel::models::tflite {

void each_op(FunctionRef<void(const Op&)> visit) {
  for (const Ops* table : {&kControlOps, &kDetectionOps, &kElementwiseOps, &kIndexingOps,
                           &kLayerOps, &kLayoutOps, &kMediaPipeOps, &kRecurrentOps}) {
    for (const Op& op : *table) visit(op);
  }
}

const Op* find_op(std::string_view name) {
  const Op* found = nullptr;
  each_op(
      [&](const Op& op) { found = name.starts_with(op.name[0]) && name == op.name ? &op : found; });
  return found;
}

FusedActivation::FusedActivation(const Node& node, int field) : code_(node.options.byte(field)) {
  if (code_ < 0 || code_ > 4)
    node.lack("the activation number " + std::to_string(std::exchange(code_, 0)));
}

Bounds FusedActivation::bounds() const {
  constexpr std::array<Bounds, 4> kBounds{{{-INFINITY, INFINITY}, {0, INFINITY}, {-1, 1}, {0, 6}}};
  return kBounds[code_];
}

Tensor FusedActivation::operator()(In x) const {
  if (code_ == 0) return x;
  if (code_ == 2) return clamp(x, -1, 1);
  return unary(code_ == 1   ? KESTREL_UNARY_RELU
               : code_ == 3 ? KESTREL_UNARY_RELU6
                            : KESTREL_UNARY_TANH,
               x);
}

}  // namespace kestrel::models::tflite
