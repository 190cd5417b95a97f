// Views: tensors that are another's elements at other strides. A view is copied only when a kernel
// needs it dense, and a view of a pending view reads the first one's source.
#pragma once

#include <optional>

#include "graph/node.h"

namespace kestrel {

// Where the elements of a tensor are found in a value, counted in elements.
struct Placement {
  int offset = 0;
  Dims strides;
};

struct View {
  Tensor source;
  Shape shape;
  Placement placement;
};

// Reads through `x` to its source, if `x` is itself a pending view.
View view_of(const Tensor& x);

// Whether `view` is all of its source, in order.
bool is_dense(const View& view);

// The tensor that `view` describes. A dense view shares its source's value.
Tensor realize(const View& view);

// The arguments of these are valid.
Tensor fill(DType dtype, const Shape& shape, double value);
Tensor transpose(const Tensor& x, const Dims& order);
Tensor slice(const Tensor& x, const Dims& begin, const Shape& size, const Dims& step);
Tensor tile(const Tensor& x, const Dims& repeats);

Dims inverse(const Dims& order);

// Lets an op run before a pending transposition, which then often cancels against the next one.
// That frees channels-first graphs of the transpositions around each convolution.
//
// If some operand is such a transposition, and no other would become one, this puts all operands
// into its source's order of axes and returns that order. The op's result needs the inverse.
// Operands below `rank` gain leading axes.
std::optional<Dims> untranspose(std::span<Tensor> operands, int rank);

}  // namespace kestrel
