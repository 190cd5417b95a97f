// Gathering and scattering single elements.
#include "graph/record/record.h"
#include "ops/abi.h"
#include "ops/indexing.h"

using namespace kestrel;

namespace {

// Where in `x` each index points.
Tensor numbers_of(const Tensor& x, kestrel_tensor handle, int axis, const char* op) {
  const Tensor& indices = integer_arg(handle, "indices");
  require_rank(indices.shape, "indices", x.rank());
  axis_arg(axis, x.rank());
  for (int i = 0; i < x.rank(); ++i) {
    if (i == axis || indices.shape[i] <= x.shape[i]) continue;
    fail("indices is %s, which on axis %d is longer than x, %s.", text(indices.shape).data(), i,
         text(x.shape).data());
  }
  return record(DType::kInt32, indices.shape, op::ElementNumbers{x.shape, axis},
                {checked_indices(indices, x.shape[axis], op)});
}

}  // namespace

kestrel_status kestrel_gather_elements(kestrel_tensor x, kestrel_tensor indices, int32_t axis,
                                       kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    const Tensor& input = tensor_arg(x, "x");
    return gather({input.value, {input.count()}},
                  numbers_of(input, indices, axis, "gather_elements"), 0, 0);
  });
}

kestrel_status kestrel_scatter_elements(kestrel_tensor x, kestrel_tensor indices,
                                        kestrel_tensor updates, int32_t axis, bool combine,
                                        kestrel_reduce_op op, kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    code_arg(op, KESTREL_REDUCE_MAX, "op");
    const Tensor& base = combine ? real_arg(x, "x") : tensor_arg(x, "x");
    const Tensor& values = tensor_arg(updates, "updates");
    require_same_dtype(values, "updates", base, "x");
    const Tensor numbers = numbers_of(base, indices, axis, "scatter_elements");
    require_shape(values, "updates", numbers.shape);
    return scatter(base, numbers, values, combine, static_cast<Reduction>(op));
  });
}
