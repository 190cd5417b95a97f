#include "ops/elementwise.h"

#include "graph/record.h"
#include "graph/views.h"
#include "ops/abi.h"

namespace kestrel {
namespace {

const ElementOp& op_for(const ElementOps* ops, int code, DType dtype) {
  if (ops == nullptr) fail("%d is not an op code.", code);
  const ElementOp& op = (*ops)[static_cast<int>(dtype)];
  if (op.loop == nullptr) fail("op %d does not take %s. Cast its input.", code, name_of(dtype));
  return op;
}

}  // namespace

Tensor unary(kestrel_unary_op op, const Tensor& x) {
  return elementwise(op_for(unary_ops(op), op, x.dtype()), {x});
}

Tensor binary(kestrel_binary_op op, const Tensor& a, const Tensor& b) {
  require_same_dtype(b, "b", a, "a");
  return elementwise(op_for(binary_ops(op), op, a.dtype()), {a, b});
}

Tensor cast(const Tensor& x, DType dtype) {
  if (x.dtype() == dtype) return x;
  if (x.dtype() == DType::kComplex64) return cast(unary(KESTREL_UNARY_REAL, x), dtype);
  if (dtype == DType::kComplex64) {
    return binary(KESTREL_BINARY_COMPLEX, cast(x, DType::kFloat32), constant(0));
  }
  return elementwise(cast_op(x.dtype(), dtype), {x});
}

Tensor constant(float value) { return fill(DType::kFloat32, {}, value); }

}  // namespace kestrel

using namespace kestrel;

kestrel_status kestrel_unary(kestrel_unary_op op, kestrel_tensor x, kestrel_tensor* out) {
  return produce(__func__, out, [&] { return unary(op, tensor_arg(x, "x")); });
}

kestrel_status kestrel_binary(kestrel_binary_op op, kestrel_tensor a, kestrel_tensor b,
                              kestrel_tensor* out) {
  return produce(__func__, out, [&] { return binary(op, tensor_arg(a, "a"), tensor_arg(b, "b")); });
}

kestrel_status kestrel_select(kestrel_tensor condition, kestrel_tensor a, kestrel_tensor b,
                              kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    const Tensor& yes = tensor_arg(a, "a");
    const Tensor& no = tensor_arg(b, "b");
    require_same_dtype(no, "b", yes, "a");
    return elementwise(select_op(yes.dtype()),
                       {tensor_arg(condition, "condition", {DType::kBool}), yes, no});
  });
}

kestrel_status kestrel_cast(kestrel_tensor x, kestrel_dtype dtype, kestrel_tensor* out) {
  return produce(__func__, out, [&] { return cast(tensor_arg(x, "x"), dtype_arg(dtype)); });
}
