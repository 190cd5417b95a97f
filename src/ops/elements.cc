// Gathering and scattering single elements.
#include "kernels/index/elements.h"

#include <cstring>

#include "graph/record.h"
#include "ops/abi.h"
#include "ops/indexing.h"

using namespace kestrel;

namespace {

// Where in `x` each index points.
Tensor numbers_of(const Tensor& x, kestrel_tensor handle, int axis) {
  const Tensor& indices = tensor_arg(handle, "indices", {DType::kInt32});
  require_rank(indices.shape, "indices", x.rank());
  axis_arg(axis, x.rank());
  for (int i = 0; i < x.rank(); ++i) {
    if (i == axis || indices.shape[i] <= x.shape[i]) continue;
    fail("indices is %s, which on axis %d is longer than x, %s.", text(indices.shape).data(), i,
         text(x.shape).data());
  }
  const auto number = [shape = x.shape, picked = indices.shape, axis](const Operands& io) {
    number_elements(shape, picked, axis, io.in<int32_t>(0), io.out<int32_t>());
  };
  return record(DType::kInt32, indices.shape, plain_op(number),
                {checked_indices(indices, 0, x.shape[axis] - 1)});
}

}  // namespace

kestrel_status kestrel_gather_elements(kestrel_tensor x, kestrel_tensor indices, int32_t axis,
                                       kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    const Tensor& input = tensor_arg(x, "x");
    return gather({input.value, {input.count()}}, numbers_of(input, indices, axis), 0, 0);
  });
}

kestrel_status kestrel_scatter_elements(kestrel_tensor x, kestrel_tensor indices,
                                        kestrel_tensor updates, int32_t axis, bool combine,
                                        kestrel_reduce_op op, kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    code_arg(op, KESTREL_REDUCE_MAX, "op");
    const Tensor& base = combine ? numeric_arg(x, "x") : tensor_arg(x, "x");
    const Tensor& values = tensor_arg(updates, "updates");
    require_same_dtype(values, "updates", base, "x");
    const Tensor numbers = numbers_of(base, indices, axis);
    require_shape(values, "updates", numbers.shape);
    if (values.count() == 0) return base;
    if (!combine || op == KESTREL_REDUCE_SUM) {
      return record(base.dtype(), base.shape, op::Scatter{1, combine}, {base, numbers, values});
    }
    const auto scatter = [op, dtype = base.dtype(), bytes = base.value->bytes(),
                          count = static_cast<size_t>(values.count())](const Operands& io) {
      std::memcpy(io.out(), io.in(0), bytes);
      combine_elements(static_cast<Reduction>(op), dtype, {io.in<int32_t>(1), count}, io.in(2),
                       io.out());
    };
    return record(base.dtype(), base.shape, plain_op(scatter), {base, numbers, values});
  });
}
