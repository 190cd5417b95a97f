// How ops make their results. Each function checks the shape against the limits first, and gives
// an empty result at once, so no kernel ever sees an empty output.
#pragma once

#include "graph/node.h"

namespace kestrel {

// A ready tensor whose elements the caller writes through `value->data<T>()`.
Tensor allocate(DType dtype, const Shape& shape);

Tensor record(DType dtype, const Shape& shape, std::unique_ptr<Node> node);

// Records `kernel(Inputs inputs, void* out)`. It runs later, so it captures by value, and it
// reaches tensors only through `inputs`. It may allocate scratch, but must not refuse its inputs.
template <class Kernel>
Tensor defer(DType dtype, const Shape& shape, std::vector<Tensor> inputs, Kernel kernel) {
  struct Deferred final : PlainNode {
    Deferred(std::vector<Tensor> inputs, Kernel kernel)
        : PlainNode(Kind::kOpaque, std::move(inputs)), kernel(std::move(kernel)) {}
    void run(void* out) const override { kernel(inputs(), out); }
    Kernel kernel;
  };
  return record(dtype, shape, std::make_unique<Deferred>(std::move(inputs), std::move(kernel)));
}

// As defer, for `kernel(Inputs inputs, const Epilogue& epilogue, float* out)`.
template <class Kernel>
Tensor defer_product(const Shape& shape, std::vector<Tensor> inputs, Kernel kernel) {
  struct Deferred final : ProductNode {
    Deferred(std::vector<Tensor> inputs, int channels, Kernel kernel)
        : ProductNode(std::move(inputs), channels), kernel(std::move(kernel)) {}
    void run(const Epilogue& epilogue, float* out) const override {
      kernel(inputs(), epilogue, out);
    }
    Kernel kernel;
  };
  return record(DType::kFloat32, shape,
                std::make_unique<Deferred>(std::move(inputs), shape.back(), std::move(kernel)));
}

// Applies `op` to one to three operands, which broadcast against each other.
Tensor elementwise(const ElementOp& op, std::vector<Tensor> operands);

}  // namespace kestrel
