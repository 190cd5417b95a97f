#include "ops/indexing.h"

#include "graph/engine.h"
#include "graph/record.h"
#include "kernels/generate.h"
#include "kernels/index/slices.h"
#include "kernels/index/sums.h"
#include "ops/abi.h"
#include "ops/elementwise.h"

namespace kestrel {

namespace {

// A compiled function checks its indices only after it has run, so it runs on ones that are valid.
Tensor clamped(const Tensor& indices, int lowest, int highest) {
  const Tensor floored = binary(KESTREL_BINARY_MAXIMUM, indices, fill(DType::kInt32, {}, lowest));
  return binary(KESTREL_BINARY_MINIMUM, floored, fill(DType::kInt32, {}, highest));
}

}  // namespace

Tensor checked_indices(const Tensor& indices, int lowest, int highest) {
  if (indices.count() == 0) return indices;
  const auto check = [=](std::span<const int32_t> values) {
    const Extent extent = extent_of(values);
    if (extent.lowest < lowest || extent.highest > highest) {
      fail("the index value %d is not in [0, %d].",
           extent.lowest < lowest ? extent.lowest : extent.highest, highest);
    }
  };
  return verify(indices, check) ? clamped(indices, lowest, highest) : indices;
}

Tensor gather(const Tensor& x, const Tensor& indices, int axis, int batch_axes) {
  const Shape picked = indices.shape.slice(batch_axes, indices.rank());
  const Shape shape =
      joined(joined(x.shape.slice(0, axis), picked), x.shape.slice(axis + 1, x.rank()));
  return record(x.dtype(), shape, op::Gather{axis, batch_axes}, {x, indices});
}

namespace {

// The slices of `shape` that the rows of `indices` address.
struct Addressed {
  Tensor numbers;  // of the slices, in row-major order
  int slice_count;
  Shape slice_shape;
};

Addressed address(const Shape& shape, kestrel_tensor handle) {
  const Tensor& indices = tensor_arg(handle, "indices", {DType::kInt32});
  const int depth = last_axis(indices, "indices").size;
  if (depth > shape.size()) {
    fail("indices of length %d are too long for the shape %s.", depth, text(shape).data());
  }
  const Shape rows = indices.shape.slice(0, indices.rank() - 1);
  const int count = checked_count(rows, DType::kInt32);
  const Shape outer = shape.slice(0, depth);
  verify(indices, [=](std::span<const int32_t> values) {
    const int valid = number_slices(outer, values.data(), count, nullptr);
    if (valid == count) return;
    fail("the indices %s do not index into the shape %s.",
         text(Dims(values.subspan(valid * depth, depth))).data(), text(shape).data());
  });
  // A compiled function checks its indices only after it has run.
  const auto number = [=](const Operands& io) {
    const int valid = number_slices(outer, io.in<int32_t>(0), count, io.out<int32_t>());
    std::fill_n(io.out<int32_t>() + valid, count - valid, 0);
  };
  return {record(DType::kInt32, rows, plain_op(number), {indices}), outer.product(),
          shape.slice(depth, shape.size())};
}

Tensor scatter(const Tensor& base, const Tensor& numbers, const Tensor& updates, bool add) {
  if (updates.count() == 0) return base;
  return record(base.dtype(), base.shape, op::Scatter{updates.count() / numbers.count(), add},
                {base, numbers, updates});
}

}  // namespace
}  // namespace kestrel

using namespace kestrel;

kestrel_status kestrel_gather(kestrel_tensor x, kestrel_tensor indices, int32_t axis,
                              int32_t batch_axes, kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    const Tensor& input = tensor_arg(x, "x");
    const Tensor& picks = tensor_arg(indices, "indices", {DType::kInt32});
    axis_arg(axis, input.rank());
    if (batch_axes < 0 || batch_axes > std::min(axis, picks.rank()) ||
        input.shape.slice(0, batch_axes) != picks.shape.slice(0, batch_axes)) {
      fail("x is %s and indices is %s, which do not share %d batch axes before axis %d.",
           text(input.shape).data(), text(picks.shape).data(), batch_axes, axis);
    }
    return gather(input, checked_indices(picks, 0, input.shape[axis] - 1), axis, batch_axes);
  });
}

kestrel_status kestrel_gather_nd(kestrel_tensor x, kestrel_tensor indices, kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    const Tensor& input = tensor_arg(x, "x");
    const auto [numbers, slice_count, slice_shape] = address(input.shape, indices);
    const Tensor slices = gather({input.value, {slice_count, slice_shape.product()}},
                                 {numbers.value, {numbers.count()}}, 0, 0);
    const Shape shape = joined(numbers.shape, slice_shape);
    checked_count(shape, input.dtype());
    return Tensor{slices.value, shape};
  });
}

kestrel_status kestrel_scatter_nd(kestrel_tensor x, kestrel_tensor indices, kestrel_tensor updates,
                                  bool add, kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    const Tensor& base = add ? numeric_arg(x, "x") : tensor_arg(x, "x");
    const Tensor& slices = tensor_arg(updates, "updates");
    require_same_dtype(slices, "updates", base, "x");
    const Addressed targets = address(base.shape, indices);
    require_shape(slices, "updates", joined(targets.numbers.shape, targets.slice_shape));
    return scatter(base, targets.numbers, slices, add);
  });
}

kestrel_status kestrel_segment_sum(kestrel_tensor x, kestrel_tensor ids, int32_t count,
                                   kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    const Tensor& input = numeric_arg(x, "x");
    const Tensor& segments = tensor_arg(ids, "ids", {DType::kInt32});
    require_shape(segments, "ids", input.shape.slice(0, std::min(segments.rank(), input.rank())));
    const Tensor zeros =
        fill(input.dtype(), joined({count}, input.shape.slice(segments.rank(), input.rank())), 0);
    return scatter(zeros, checked_indices(segments, INT32_MIN, count - 1), input, true);
  });
}

kestrel_status kestrel_bincount(kestrel_tensor x, kestrel_tensor weights, int32_t size,
                                kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    const Tensor& values = tensor_arg(x, "x", {DType::kInt32});
    const Tensor& amounts = numeric_arg(weights, "weights");
    const AxisView rows = last_axis(values, "x");
    if (amounts.count() > 0) require_shape(amounts, "weights", values.shape);
    const bool is_traced = verify(values, [](std::span<const int32_t> all) {
      const int lowest = extent_of(all).lowest;
      if (lowest < 0) fail("x must be non-negative, but holds %d.", lowest);
    });
    Shape shape = values.shape;
    shape.back() = size;
    const op::Opaque count{[=, dtype = amounts.dtype(), weighted = amounts.count() > 0] {
      return prepare_bincount(dtype, rows.outer, rows.size, size, weighted);
    }};
    return record(amounts.dtype(), shape, count,
                  {is_traced ? clamped(values, 0, INT32_MAX) : values, amounts});
  });
}

kestrel_status kestrel_one_hot(kestrel_tensor indices, int32_t depth, kestrel_dtype dtype,
                               double on, double off, kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    const Tensor& input = tensor_arg(indices, "indices", {DType::kInt32});
    const DType type = dtype_arg(dtype);
    const auto mark = [=, count = static_cast<size_t>(input.count())](const Operands& io) {
      write_one_hot({io.in<int32_t>(0), count}, depth, size_of(type), to_element(on, type),
                    to_element(off, type), io.out());
    };
    return record(type, joined(input.shape, {depth}), plain_op(mark), {input});
  });
}
