// The tables of ONNX's ops. Each file of this folder has those of one family.
#pragma once

#include "models/onnx/node.h"
#include "models/tensors/cells.h"
#include "models/tensors/composites.h"

namespace kestrel::models::onnx {

using Ops = std::span<const Op>;

// Of the default domain.
extern const Ops kAttentionOps, kControlOps, kElementwiseOps, kIndexingOps, kLayoutOps, kLossOps,
    kNormOps, kProductOps, kQuantizationOps, kRandomOps, kRecurrentOps, kReductionOps, kResizeOps,
    kSamplingOps, kSequenceOps, kSignalOps, kWindowOps;
// Of com.microsoft.
extern const Ops kBlockOps, kFusedAttentionOps, kFusedNormOps, kFusedOps, kQLinearOps;
// Of ai.onnx.ml.
extern const Ops kLearningOps, kTreeOps;

// Null if there is none.
const Op* find_op(std::string_view domain, std::string_view name);
// Gives the name of each.
void each_op(FunctionRef<void(std::string_view domain, const Op& op)> visit);

// ---- What several families share ----

// A list that is an attribute before an opset becomes the input that it is from then on.
void list_as_input(Node& node, const char* name, int place, int since);

// The function of that name, in any case. It takes the parameters that it has from `parameter`,
// which gets each one's place and default.
Activation activation_named(const Node& node, std::string_view name,
                            FunctionRef<float(int place, float fallback)> parameter);

// ONNX's windows are channels-first. The engine cancels these between neighbouring ops.
inline Tensor channels_last(In x) { return move_axis(x, 1, -1); }
inline Tensor channels_first(In x) { return move_axis(x, -1, 1); }

// As in NumPy, a vector counts as one row or one column.
Tensor numpy_matmul(In a, In b);

// The definitions that a fused or quantized op extends.
Work define_conv(Node& node);
Work define_gemm(Node& node);
Work define_average_pool(Node& node);
Work define_lstm(Node& node);
Work define_softmax(Node& node);

}  // namespace kestrel::models::onnx
