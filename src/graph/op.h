// What a node does, as data. The alternative of `Op` is the op code, and its members are the
// attributes. Shapes are not repeated here: they are those of the node and of its inputs.
#pragma once

#include <functional>
#include <variant>
#include <vector>

#include "kernels/bytes/product.h"
#include "kernels/conv/bottleneck.h"
#include "kernels/elementwise/functions.h"
#include "kernels/kernel.h"
#include "kernels/reduce/reduce.h"
#include "kernels/window/pooling.h"

namespace kestrel {
namespace op {

// A slice, transposition or repetition. It starts at `begin`, and a step along axis i of the result
// is `steps[i]` steps along axis `axes[i]` of the input. With no axes, it is the input as it is.
struct View {
  Dims begin;
  Dims axes;
  Dims steps;

  friend bool operator==(const View&, const View&) = default;
};

struct Pad {
  Dims before;
  Element value;
};

struct Concat {
  int axis;
};

// Of a table and its indices, whose first `batch_axes` axes are shared.
struct Gather {
  int axis;
  int batch_axes;
};

// Of a base, the numbers of its slices, and their updates. If there is a fourth input, it picks
// the updates out of the third.
struct Scatter {
  int slice_size;
  bool add;
};

// Of one to three operands, which broadcast.
struct Elementwise {
  ElementCode code;
};

// Over the axes on which the result has size 1.
struct Reduce {
  Reduction reduction;
};

// Along the last axis.
struct Softmax {};

struct MatrixProduct {
  bool right_is_transposed = false;
  EpilogueSpec epilogue{};
};

// For a rare op, into which no rule looks. It captures attributes by value, and no tensor.
struct Opaque {
  std::function<KernelPtr()> prepare;
  // An estimate, where the sizes of the result and the first input say too little.
  int64_t cycles = 0;
  // The function of kestrel.h that recorded it.
  const char* function = nullptr;
};

// Only rules make the ops from here on.

// Elementwise ops in their order of execution.
struct ElementwiseGroup {
  struct Member {
    ElementCode code;
    Shape shape;
    // Numbers that count through the group's inputs, and then through its members.
    std::vector<int> arguments;
  };
  std::vector<Member> members;
};

// A depthwise convolution with a 1x1 convolution before it, after it, or both.
struct RowByRow {
  std::vector<Layer> layers;
};

// Of each row of the first input, less that row's element of the second if there is one.
struct SumOfSquares {};

// Of queries, keys, values and what else the terms read.
struct Attention {
  bool keys_are_transposed;
  bool values_are_transposed;
  Shape scores;   // as the first product makes them
  Shape weights;  // as the second reads them
  // The ops from the scores to their softmax. Each argument is an input, or -1 for the op before.
  std::vector<ElementwiseGroup::Member> terms;
};

}  // namespace op

using Op =
    std::variant<op::View, op::Pad, op::Concat, op::Gather, op::Scatter, op::Elementwise,
                 op::Reduce, op::Softmax, op::MatrixProduct, Convolution, ByteProduct, Pooling,
                 op::Opaque, op::ElementwiseGroup, op::RowByRow, op::SumOfSquares, op::Attention>;

// Null unless `op` is a product.
template <class AnyOp>
auto* epilogue_of(AnyOp& op) {
  if (auto* product = std::get_if<op::MatrixProduct>(&op)) return &product->epilogue;
  if (auto* product = std::get_if<ByteProduct>(&op)) return &product->epilogue;
  auto* convolution = std::get_if<Convolution>(&op);
  return convolution != nullptr ? &convolution->epilogue : nullptr;
}

}  // namespace kestrel
