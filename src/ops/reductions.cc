#include "ops/reductions.h"

#include "graph/record/record.h"
#include "kernels/reduce/reduce.h"
#include "ops/abi.h"
#include "ops/elementwise.h"

using namespace kestrel;

namespace {

Element identity_of(kestrel_reduce_op op, DType dtype) {
  if (op <= KESTREL_REDUCE_PROD) return to_element(op == KESTREL_REDUCE_SUM ? 0 : 1, dtype);
  return op == KESTREL_REDUCE_MIN ? highest_of(dtype) : lowest_of(dtype);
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
  const Tensor& input = real_arg(x, "x");
  const AxisView run = AxisView::of(input.shape, axis_arg(axis, input.rank()));
  const Shape shape = joined(input.shape.slice(0, axis), input.shape.slice(axis + 1, input.rank()));
  if (run.size == 0 && shape.product() > 0) {
    fail("axis %d of %s is empty, so it has no index to give.", axis, text(input.shape).data());
  }
  return record(DType::kInt32, shape, op::IndexOfExtreme{axis, minimum}, {widened(input)});
}

}  // namespace

Tensor kestrel::reduce(kestrel_reduce_op op, const Tensor& x, const Shape& target) {
  const DType dtype = x.dtype();
  if (x.count() == 0) return fill_with(dtype, target, identity_of(op, dtype));
  if (x.shape == target) return x;
  if (dtype == DType::kBool) return cast(reduce(op, cast(x, DType::kInt32), target), dtype);
  if (arithmetic_of(dtype) != dtype) return cast(reduce(op, widened(x), target), dtype);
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
    const DType dtype = tensor_arg(x, "x").dtype();
    const bool is_logical = dtype == DType::kBool && !mean && op > KESTREL_REDUCE_PROD;
    const Tensor& input = is_logical                 ? tensor_arg(x, "x")
                          : mean && !is_float(dtype) ? float_arg(x, "x")
                                                     : real_arg(x, "x");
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
    Tensor result = reduce(mean ? KESTREL_REDUCE_SUM : op, mean ? widened(input) : input, kept);
    if (!keep_axes) result.shape = squeezed;
    if (!mean) return result;
    return cast(binary(KESTREL_BINARY_DIV, result, fill(result.dtype(), {}, size)), dtype);
  });
}

kestrel_status kestrel_scan(kestrel_reduce_op op, kestrel_tensor x, int32_t axis, bool exclusive,
                            bool reverse, kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    code_arg(op, KESTREL_REDUCE_PROD, "op");
    const Tensor& input = real_arg(x, "x");
    const op::ScanAxis scan{{static_cast<Reduction>(op), exclusive, reverse},
                            axis_arg(axis, input.rank())};
    const Tensor wide = widened(input);
    return cast(record(wide.dtype(), input.shape, scan, {wide}), input.dtype());
  });
}

kestrel_status kestrel_argmax(kestrel_tensor x, int32_t axis, kestrel_tensor* out) {
  return produce(__func__, out, [&] { return index_of_extreme(x, axis, false); });
}

kestrel_status kestrel_argmin(kestrel_tensor x, int32_t axis, kestrel_tensor* out) {
  return produce(__func__, out, [&] { return index_of_extreme(x, axis, true); });
}
