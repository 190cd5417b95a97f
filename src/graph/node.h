// Nodes: how pending values are to be computed. A node never changes, so a run that fails or a
// value that was fused away leaves the graph as it was.
#pragma once

#include <span>
#include <vector>

#include "graph/value.h"
#include "kernels/elementwise/loop.h"
#include "kernels/epilogue.h"
#include "kernels/window/geometry.h"

namespace kestrel {

using Inputs = std::span<const Tensor>;

class Node {
 public:
  // The kinds that fusion looks into.
  enum class Kind : uint8_t { kOpaque, kView, kPad, kGather, kElementwise, kProduct };

  Node(Kind kind, std::vector<Tensor> inputs);
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  virtual ~Node();

  [[nodiscard]] Kind kind() const { return kind_; }
  [[nodiscard]] Inputs inputs() const { return inputs_; }

 private:
  Kind kind_;
  std::vector<Tensor> inputs_;
};

// The node on which `value` is pending if that is a T, and otherwise null.
template <class T>
const T* pending_on(const Value& value) {
  const Node* node = value.node();
  return node != nullptr && node->kind() == T::kKind ? static_cast<const T*>(node) : nullptr;
}

// A node that runs by itself.
struct PlainNode : Node {
  using Node::Node;
  // The inputs are ready, and `out` is a fresh Buffer.
  virtual void run(void* out) const = 0;
};

// Runs as part of a Program.
struct ElementwiseNode final : Node {
  static constexpr Kind kKind = Kind::kElementwise;
  ElementwiseNode(const ElementOp& op, std::vector<Tensor> operands, const Shape& shape)
      : Node(kKind, std::move(operands)), op(op), shape(shape) {}

  ElementOp op;
  Shape shape;
};

// A float32 convolution or matrix product, which takes the ops after it as its epilogue. Its
// inputs are the data and the weights.
struct ProductNode : Node {
  static constexpr Kind kKind = Kind::kProduct;
  // The convolutions that can run row by row together with their neighbours.
  enum class Form : uint8_t { kOther, kPointwise, kDepthwise };

  ProductNode(std::vector<Tensor> inputs, int channels)
      : Node(kKind, std::move(inputs)), channels(channels) {}
  virtual void run(const Epilogue& epilogue, float* out) const = 0;

  int channels;  // the size of the result's last axis
  Form form = Form::kOther;
  Geometry geometry;  // of a convolution
};

}  // namespace kestrel
