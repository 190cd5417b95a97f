#include <limits>

#include "graph/record.h"
#include "graph/views.h"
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

// Reduces `x` to `target`, which has size 1 on the reduced axes.
Tensor reduce_to(kestrel_reduce_op op, Tensor x, Shape target) {
  const DType dtype = x.dtype();
  if (x.count() == 0) return fill(dtype, target, identity_of(op, dtype));
  if (dtype == DType::kBool) return cast(reduce_to(op, cast(x, DType::kInt32), target), dtype);
  const auto order = untranspose({&x, 1}, x.rank());
  if (order) target = target.permuted(*order);

  // Each run of adjacent axes is one pass.
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (x.shape[axis] == target[axis]) continue;
    Shape shape = x.shape;
    AxisView run = AxisView::of(shape, axis);
    for (shape[axis] = 1; axis + 1 < x.rank() && target[axis + 1] == 1; ++axis) {
      run.size *= shape[axis + 1];
      run.inner /= std::exchange(shape[axis + 1], 1);
    }
    x = defer(dtype, shape, {x}, [op, run](Inputs in, void* out) {
      reduce_axis(op, in[0].dtype(), run, in[0].data(), out);
    });
  }
  return order ? transpose(x, inverse(*order)) : x;
}

Tensor index_of_extreme(kestrel_tensor x, int32_t axis, bool minimum) {
  const Tensor& input = numeric_arg(x, "x");
  const AxisView run = AxisView::of(input.shape, axis_arg(axis, input.rank()));
  const Shape shape = joined(input.shape.slice(0, axis), input.shape.slice(axis + 1, input.rank()));
  if (run.size == 0 && shape.product() > 0) {
    fail("axis %d of %s is empty, so it has no index to give.", axis, text(input.shape).data());
  }
  return defer(DType::kInt32, shape, {input}, [run, minimum](Inputs in, void* out) {
    find_extreme(in[0].dtype(), run, minimum, in[0].data(), static_cast<int32_t*>(out));
  });
}

}  // namespace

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
    Tensor result = reduce_to(mean ? KESTREL_REDUCE_SUM : op, input, kept);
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
    return defer(input.dtype(), input.shape, {input}, [=](Inputs in, void* result) {
      scan_axis(op, in[0].dtype(), run, exclusive, reverse, in[0].data(), result);
    });
  });
}

kestrel_status kestrel_argmax(kestrel_tensor x, int32_t axis, kestrel_tensor* out) {
  return produce(__func__, out, [&] { return index_of_extreme(x, axis, false); });
}

kestrel_status kestrel_argmin(kestrel_tensor x, int32_t axis, kestrel_tensor* out) {
  return produce(__func__, out, [&] { return index_of_extreme(x, axis, true); });
}
