// How ops make their results, from valid arguments. Each function checks the shape against the
// limits first, and gives an empty result at once, so no kernel ever sees an empty output.
#pragma once

#include "graph/record/node.h"
#include "graph/record/strides.h"

namespace kestrel {

// A stored tensor whose elements the caller writes through `value->data<T>()`.
Tensor allocate(DType dtype, const Shape& shape);

// Appends a node to the graph.
Tensor record(DType dtype, const Shape& shape, Op op, std::vector<Tensor> inputs);
// The same for an op with several results, of which some may be empty.
std::vector<Tensor> record(std::span<const Node::Result> results, Op op,
                           std::vector<Tensor> inputs);

// Of one to three operands, which broadcast against each other.
Tensor elementwise(const ElementCode& code, std::vector<Tensor> operands);

Tensor fill(DType dtype, const Shape& shape, double value);
Tensor fill_with(DType dtype, const Shape& shape, Element element);
Tensor transpose(const Tensor& x, const Dims& order);
Tensor slice(const Tensor& x, const Dims& begin, const Shape& size, const Dims& strides);
Tensor tile(const Tensor& x, const Dims& repeats);
Tensor pad(const Tensor& x, const Dims& before, const Dims& after, double value);
Tensor concat(std::vector<Tensor> parts, int axis);

}  // namespace kestrel
