// The ops of int8 and uint8 networks, which give the very integers that LiteRT does. Each function
// gives no work if the op is not of that kind, and it then goes through real numbers.
#pragma once

#include "models/tflite/ops/ops.h"

namespace kestrel::models::tflite {

Work byte_convolution(Node& n, const Window& window, const FusedActivation& activate,
                      bool is_depthwise);
Work byte_transposed_convolution(Node& n, const Window& window, const FusedActivation& activate);
// It takes the input as the rows of a matrix, unless it keeps its axes.
Work byte_product(Node& n, const FusedActivation& activate, bool keeps_axes, bool outputs_first);

// Layers of floats with large, narrow weights.
Work hybrid_convolution(Node& n, const Window& window, const FusedActivation& activate);
Work hybrid_product(Node& n, const FusedActivation& activate, bool keeps_axes);

// `n.code` is the kestrel_binary_op.
Work byte_arithmetic(Node& n, const FusedActivation& activate);
Work byte_mean(Node& n, bool keeps_axes);
Work byte_average_pool(Node& n, const Ints& sizes, const Window& window,
                       const FusedActivation& activate);
// From one quantization to another, with negative numbers times `slope`.
Work byte_conversion(Node& n, float slope);
// The same for ReLU, ReLU6 and a change of dtype, which round in another way.
Work byte_clamp(Node& n, Bounds reals);

// `work` is a function of one real number. For bytes, it becomes a table.
Work tabulated(Node& n, Work work);

}  // namespace kestrel::models::tflite
