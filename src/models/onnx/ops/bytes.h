// Finds the products whose weights can stay bytes, and derives what they then need.
#pragma once

#include "models/onnx/ops/ops.h"
#include "models/tensors/bytes.h"

namespace kestrel::models::onnx {

// The slots of some integers and of their zero point, which may be kNone.
struct Quantized {
  int stored;
  int zero;
};

enum class Weights : uint8_t { kMatrix, kTransposedMatrix, kFilter };

// The slots of the input, its zero point, the weights as [...window, inputs, outputs] and their
// zero points, as the products of bytes take them. Empty unless the weights are constant bytes of
// that kind, and the input has one zero point.
Ints byte_layer(const Node& node, Quantized x, Quantized w, Weights kind, int groups = 1);

// The slot of the int32 product of two quantized matrices.
int integer_product(const Node& node, Quantized a, Quantized b, Weights kind = Weights::kMatrix);

// For a float op whose first two inputs come from DequantizeLinear.
struct Dequantized {
  Quantized x;
  Quantized w;
  int factor;  // the slot of what turns their sums into floats
};
// Empty unless the weights are constant bytes, with one scale or one for each place along `axis`.
std::optional<Dequantized> dequantized_inputs(const Node& node, int axis);

// If slot `w` holds dequantized weights that can stay narrow, the slot of the node's first input
// times them. Otherwise kNone.
int narrow_product(const Node& node, int w, bool outputs_first);

// The slot of the floats that such a product stands for. `bias` may be kNone.
int scaled_sums(const Node& node, int sums, int factor, int bias, bool is_image);

// What DynamicQuantizeLinear gives for that slot: the bytes, their scale and their zero point.
Ints quantize_dynamically(const Node& node, int slot);

// The slot of the integers nearest to `reals`. Their type is that of `zero`, or else uint8.
int quantized_slot(const Node& node, int reals, int scale, int zero, int axis = 0, int block = 0);
// The same for int32 sums, channels-last, plus an int32 `bias` and times `factor`.
int requantized_slot(const Node& node, int sums, int bias, int factor, int zero, bool is_image);

// A scale or a zero point, shaped to broadcast over `x`. `block` is 0 unless it is blockwise.
Tensor spread_over(In parameter, In x, int axis, int block);

}  // namespace kestrel::models::onnx
