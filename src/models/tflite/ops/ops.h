// The tables of TFLite's ops. Each file of this folder has those of one family.
#pragma once

#include "models/tensors/composites.h"
#include "models/tflite/node.h"

namespace kestrel::models::tflite {

using Ops = std::span<const Op>;

extern const Ops kControlOps, kDetectionOps, kElementwiseOps, kIndexingOps, kLayerOps, kLayoutOps,
    kMediaPipeOps, kRecurrentOps;

// Null if there is none. A custom op's name starts with "custom ".
const Op* find_op(std::string_view name);
void each_op(FunctionRef<void(const Op& op)> visit);

// The activation that a field of the options names.
class FusedActivation {
 public:
  FusedActivation() = default;
  FusedActivation(const Node& node, int field);

  [[nodiscard]] bool is_none() const { return code_ == 0; }
  [[nodiscard]] bool only_clamps() const { return code_ < 4; }
  // What a clamp lets through.
  [[nodiscard]] Bounds bounds() const;
  Tensor operator()(In x) const;

 private:
  int code_ = 0;
};

// The definition of an op that only moves elements, from its work or from another definition.
template <auto kDefine>
Work moving(Node& node) {
  node.moves();
  return Op("", 0, kDefine).define(node);
}

}  // namespace kestrel::models::tflite
