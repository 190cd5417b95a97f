#include "ops/reductions.h"

#include <limits>

#include "graph/record.h"
#include "kernels/reduce/reduce.h"
#include "ops/abi.h"
#include "ops/elementwise.h"

using namespace kestrel;

namespace {

double identity_of(kestrel_reduce_op op, DType dtype) {
  const bool minimum = op == KESTREL_REDUCE_MIN;
  if (op == KESTREL_REDUCE_SUM) return 0;
  if (op == KESTREL_REDUCE_PROD) return 1;
  if (dtype == DType::kBool) return minimum ? 1 : 0;
  if (dtype == DType::kInt32) return minimum ? INT32_MAX : INT32_MIN;
  return (minimum ? 1 : -1) * std::numeric_limits<double>::infinity();
}

static_assert(static_cast<int>(Reduction::kSum) == KESTREL_REDUCE_SUM &&
              static_cast<int>(Reduction::kProduct) == KESTREL_REDUCE_PROD &&
              static_cast<int>(Reduction::kMinimum) == KESTREL_REDUCE_MIN &&
              static_cast<int>(Reduction::kMaximum) == KESTREL_REDUCE_MAX);

// The order that puts the axes to be reduced last, if a kept one lies between two of them.
std::optional<Dims> order_for_one_run(const Shape& shape, const Shape& target) {
  Dims kept;
  Dims reduced;
  bool after_kept = false;
  bool is_split = false;
  for (int axis = 0; axis < shape.size(); ++axis) {
    const bool is_reduced = shape[axis] != target[axis];
    is_split |= is_reduced && after_kept;
    after_kept |= target[axis] > 1 && !reduced.empty();
    (is_reduced ? reduced : kept).push_back(axis);
  }
  return is_split ? std::optional(joined(kept, reduced)) : std::nullopt;
}

Tensor index_of_extreme(kestrel_tensor x, int32_t axis, bool minimum) {
  const Tensor& input = numeric_arg(x, "x");
  const AxisView run = AxisView::of(input.shape, axis_arg(axis, input.rank()));
  const Shape shape = joined(input.shape.slice(0, axis), input.shape.slice(axis + 1, input.rank()));
  if (run.size == 0 && shape.product() > 0) {
    fail("axis %d of %s is empty, so it has no index to give.", axis, text(input.shape).data());
  }
  const auto find = [=, dtype = input.dtype()](const Operands& io) {
    find_extreme(dtype, run, minimum, io.in(0), io.out<int32_t>());
  };
  return record(DType::kInt32, shape, plain_op(find), {input});
}

}  // namespace

Tensor kestrel::reduce(kestrel_reduce_op op, const Tensor& x, const Shape& target) {
  const DType dtype = x.dtype();
  if (x.count() == 0) return fill(dtype, target, identity_of(op, dtype));
  if (x.shape == target) return x;
  if (dtype == DType::kBool) return cast(reduce(op, cast(x, DType::kInt32), target), dtype);
  // Only along one run of axes does a product multiply in the order of the elements.
  const auto order = op == KESTREL_REDUCE_PROD ? order_for_one_run(x.shape, target) : std::nullopt;
  if (order) return {reduce(op, transpose(x, *order), target.permuted(*order)).value, target};
  return record(dtype, target, op::Reduce{static_cast<Reduction>(op)}, {x});
}

kestrel_status kestrel_reduce(kestrel_reduce_op op, kestrel_tensor x, const int32_t* axes,
                              int32_t axis_count, bool keep_axes, kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    code_arg(op, KESTREL_REDUCE_MEAN, "op");
    const bool mean = op == KESTREL_REDUCE_MEAN;
    const Tensor& input = mean ? float_arg(x, "x")
                          : op <= KESTREL_REDUCE_PROD
                              ? numeric_arg(x, "x")
                              : tensor_arg(x, "x", {DType::kFloat32, DType::kInt32, DType::kBool});
    unsigned reduced = 0;
    for (const int axis : list_arg(axes, axis_count, "axes"))
      reduced |= 1U << axis_arg(axis, input.rank());
    Shape kept = input.shape;
    Shape squeezed;
    int size = 1;
    for (int axis = 0; axis < input.rank(); ++axis) {
      if ((reduced >> axis & 1) != 0) {
        size *= std::exchange(kept[axis], 1);
      } else {
        squeezed.push_back(kept[axis]);
      }
    }
    Tensor result = reduce(mean ? KESTREL_REDUCE_SUM : op, input, kept);
    if (!keep_axes) result.shape = squeezed;
    return mean ? binary(KESTREL_BINARY_DIV, result, constant(size)) : result;
  });
}

kestrel_status kestrel_scan(kestrel_reduce_op op, kestrel_tensor x, int32_t axis, bool exclusive,
                            bool reverse, kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    code_arg(op, KESTREL_REDUCE_PROD, "op");
    const Tensor& input = numeric_arg(x, "x");
    const AxisView run = AxisView::of(input.shape, axis_arg(axis, input.rank()));
    const auto scan = [=, dtype = input.dtype()](const Operands& io) {
      scan_axis(static_cast<Reduction>(op), dtype, run, exclusive, reverse, io.in(0), io.out());
    };
    return record(input.dtype(), input.shape, plain_op(scan), {input});
  });
}

kestrel_status kestrel_argmax(kestrel_tensor x, int32_t axis, kestrel_tensor* out) {
  return produce(__func__, out, [&] { return index_of_extreme(x, axis, false); });
}

kestrel_status kestrel_argmin(kestrel_tensor x, int32_t axis, kestrel_tensor* out) {
  return produce(__func__, out, [&] { return index_of_extreme(x, axis, true); });
}
