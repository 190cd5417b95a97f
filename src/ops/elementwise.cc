#include "graph/record.h"
#include "ops/abi.h"

using namespace kestrel;

namespace {

const ElementOp& op_for(const ElementOps* ops, int code, DType dtype) {
  if (ops == nullptr) fail("%d is not an op code.", code);
  const ElementOp& op = (*ops)[static_cast<int>(dtype)];
  if (op.loop == nullptr) fail("op %d does not take %s. Cast its input.", code, name_of(dtype));
  return op;
}

}  // namespace

kestrel_status kestrel_unary(kestrel_unary_op op, kestrel_tensor x, kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    const Tensor& input = tensor_arg(x, "x");
    return elementwise(op_for(unary_ops(op), op, input.dtype()), {input});
  });
}

kestrel_status kestrel_binary(kestrel_binary_op op, kestrel_tensor a, kestrel_tensor b,
                              kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    const Tensor& left = tensor_arg(a, "a");
    const Tensor& right = tensor_arg(b, "b");
    require_same_dtype(right, "b", left, "a");
    return elementwise(op_for(binary_ops(op), op, left.dtype()), {left, right});
  });
}
