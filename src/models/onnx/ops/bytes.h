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

// The slot of their centred floats. The zero point has one element, or broadcasts as it is.
int centred_slot(const Node& node, Quantized x);

struct ByteLayer {
  // The centred input, its signed zero point and the packed weights.
  Ints slots;
  // [...window, inputs, outputs]
  Ints shape;
};

enum class Weights : uint8_t { kMatrix, kTransposedMatrix, kFilter };

// Empty unless the weights are constant bytes of that kind, and the input has one zero point.
std::optional<ByteLayer> byte_layer(const Node& node, Quantized x, Quantized w, Weights kind);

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

// What DynamicQuantizeLinear gives for that slot: the bytes, their scale and their zero point.
Ints quantize_dynamically(const Node& node, int slot);

// The slot of the integers whose centred floats are in that one. Their type is that of `zero`.
int stored_slot(const Node& node, int centred, int zero, int axis = 0, int block = 0);
// The same for real numbers that are yet to be quantized, with one scale.
int quantized_slot(const Node& node, int reals, int scale, int zero);
// The same for int32 sums, to be multiplied by what is in the slot `factor`.
int requantized_slot(const Node& node, int sums, int factor, int zero);

// A scale or a zero point, shaped to broadcast over `x`. `block` is 0 unless it is blockwise.
Tensor spread_over(In parameter, In x, int axis, int block);

}  // namespace kestrel::models::onnx
