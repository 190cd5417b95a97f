#include "graph/record.h"

#include "graph/views.h"

namespace kestrel {

Tensor allocate(DType dtype, const Shape& shape) {
  const int count = checked_count(shape, dtype);
  return {Value::ready(dtype, count, Buffer(int64_t{count} * size_of(dtype))), shape};
}

Tensor record(DType dtype, const Shape& shape, std::unique_ptr<Node> node) {
  const int count = checked_count(shape, dtype);
  if (count == 0) return allocate(dtype, shape);
  return {Value::pending(dtype, count, std::move(node)), shape};
}

Tensor elementwise(const ElementOp& op, std::vector<Tensor> operands) {
  Shape shape = operands[0].shape;
  for (size_t i = 1; i < operands.size(); ++i) shape = broadcast(shape, operands[i].shape);
  checked_count(shape, op.result);
  const auto order = untranspose(operands, shape.size());
  if (order) shape = shape.permuted(*order);
  Tensor result =
      record(op.result, shape, std::make_unique<ElementwiseNode>(op, std::move(operands), shape));
  return order ? transpose(result, inverse(*order)) : result;
}

}  // namespace kestrel
