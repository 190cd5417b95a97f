#include "ops/indexing.h"

#include "graph/record/record.h"
#include "graph/run/engine.h"
#include "kernels/gemm/panels.h"
#include "ops/abi.h"
#include "ops/elementwise.h"

namespace kestrel {

Tensor checked_indices(const Tensor& indices, const IndexBounds& bounds) {
  if (indices.count() == 0) return allocate(DType::kInt32, indices.shape);
  // A plan goes on with valid indices in the place of bad ones, so there must be some.
  if (std::ranges::min(bounds.highest) < bounds.lowest) {
    fail("no index can be in an empty axis, but %d are given.", indices.count());
  }
  Tensor wide = widened(indices);
  if (indices.value->is_stored()) {
    Fault fault =
        find_fault(bounds, wide.dtype(), engine().elements_of(*wide.value), {0, wide.count()});
    fault.op = nullptr;
    if (fault) fault.raise();
    // A compiled function will get other indices.
    if (wide.dtype() == DType::kInt32 && !recording.trace) return wide;
  }
  return record(DType::kInt32, indices.shape, op::CheckIndices{bounds}, {wide});
}

Tensor checked_indices(const Tensor& indices, int size, const char* op) {
  return checked_indices(indices, {0, {size - 1}, Fault::Kind::kIndex, op});
}

bool is_packed_table(const Tensor& x) {
  const Packing* const form = x.value->only_form();
  const int row_bytes = form != nullptr && x.rank() > 0 ? x.value->bytes() / x.shape[0] : 0;
  return row_bytes > 0 && row_bytes % 4 == 0 &&
         *form == gemm::row_packing(x.shape[0], row_bytes / 4);
}

Tensor gather(const Tensor& x, const Tensor& indices, int axis, int batch_axes) {
  const Shape picked = indices.shape.slice(batch_axes, indices.rank());
  const Shape shape =
      joined(joined(x.shape.slice(0, axis), picked), x.shape.slice(axis + 1, x.rank()));
  if (axis == 0 && is_packed_table(x))
    return record(x.dtype(), shape, op::PackedGather{}, {x, indices});
  return record(x.dtype(), shape, op::Gather{axis, batch_axes}, {x, indices});
}

Tensor scatter(const Tensor& base, const Tensor& numbers, const Tensor& updates, bool combines,
               Reduction reduction) {
  if (updates.count() == 0) return base;
  const op::Scatter op{updates.count() / numbers.count(), combines,
                       combines ? reduction : Reduction::kSum};
  if (!combines) return record(base.dtype(), base.shape, op, {base, numbers, updates});
  const Tensor wide = widened(base);
  return cast(record(wide.dtype(), base.shape, op, {wide, numbers, widened(updates)}),
              base.dtype());
}

namespace {

// The slices of `shape` that the rows of `indices` address.
struct Addressed {
  Tensor numbers;  // of the slices, in row-major order
  int slice_count;
  Shape slice_shape;
};

Addressed address(const Shape& shape, kestrel_tensor handle, const char* op) {
  const Tensor& indices = integer_arg(handle, "indices");
  const int depth = last_axis(indices, "indices").size;
  if (depth > shape.size()) {
    fail("indices of length %d are too long for the shape %s.", depth, text(shape).data());
  }
  const Shape rows = indices.shape.slice(0, indices.rank() - 1);
  checked_count(rows, DType::kInt32);
  const Shape outer = shape.slice(0, depth);
  IndexBounds bounds{0, outer, Fault::Kind::kIndex, op};
  for (int& highest : bounds.highest) --highest;
  return {record(DType::kInt32, rows, op::SliceNumbers{outer}, {checked_indices(indices, bounds)}),
          outer.product(), shape.slice(depth, shape.size())};
}

}  // namespace
}  // namespace kestrel

using namespace kestrel;

kestrel_status kestrel_gather(kestrel_tensor x, kestrel_tensor indices, int32_t axis,
                              int32_t batch_axes, kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    const Tensor& input = tensor_arg(x, "x");
    const Tensor& picks = integer_arg(indices, "indices");
    axis_arg(axis, input.rank());
    if (batch_axes < 0 || batch_axes > std::min(axis, picks.rank()) ||
        input.shape.slice(0, batch_axes) != picks.shape.slice(0, batch_axes)) {
      fail("x is %s and indices is %s, which do not share %d batch axes before axis %d.",
           text(input.shape).data(), text(picks.shape).data(), batch_axes, axis);
    }
    return gather(input, checked_indices(picks, input.shape[axis], "gather"), axis, batch_axes);
  });
}

kestrel_status kestrel_gather_nd(kestrel_tensor x, kestrel_tensor indices, kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    const Tensor& input = tensor_arg(x, "x");
    const auto [numbers, slice_count, slice_shape] = address(input.shape, indices, "gather_nd");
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
    const Tensor& base = add ? real_arg(x, "x") : tensor_arg(x, "x");
    const Tensor& slices = tensor_arg(updates, "updates");
    require_same_dtype(slices, "updates", base, "x");
    const Addressed targets = address(base.shape, indices, "scatter_nd");
    require_shape(slices, "updates", joined(targets.numbers.shape, targets.slice_shape));
    return scatter(base, targets.numbers, slices, add);
  });
}

kestrel_status kestrel_segment_sum(kestrel_tensor x, kestrel_tensor ids, int32_t count,
                                   kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    const Tensor& input = real_arg(x, "x");
    const Tensor& segments = integer_arg(ids, "ids");
    require_shape(segments, "ids", input.shape.slice(0, std::min(segments.rank(), input.rank())));
    const Tensor zeros =
        fill(input.dtype(), joined({count}, input.shape.slice(segments.rank(), input.rank())), 0);
    const IndexBounds bounds{INT32_MIN, {count - 1}, Fault::Kind::kIndex, "segment_sum"};
    return scatter(zeros, checked_indices(segments, bounds), input, true);
  });
}

kestrel_status kestrel_bincount(kestrel_tensor x, kestrel_tensor weights, int32_t size,
                                kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    const Tensor& values = integer_arg(x, "x");
    const Tensor& amounts = numeric_arg(weights, "weights");
    last_axis(values, "x");
    if (amounts.count() > 0) require_shape(amounts, "weights", values.shape);
    Shape shape = values.shape;
    shape.back() = size;
    const IndexBounds bounds{0, {INT32_MAX}, Fault::Kind::kNegative, "bincount"};
    return record(amounts.dtype(), shape, op::Bincount{},
                  {checked_indices(values, bounds), amounts});
  });
}

kestrel_status kestrel_one_hot(kestrel_tensor indices, int32_t depth, kestrel_dtype dtype,
                               double on, double off, kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    Tensor input = widened(integer_arg(indices, "indices"));
    const DType type = dtype_arg(dtype);
    // An index beyond int32 must not wrap into the range.
    if (input.dtype() != DType::kInt32) {
      input = cast(clamped(cast(input, DType::kInt64), -1, INT32_MAX), DType::kInt32);
    }
    return record(type, joined(input.shape, {depth}),
                  op::OneHot{to_element(on, type), to_element(off, type)}, {input});
  });
}

kestrel_status kestrel_narrow(kestrel_tensor x, kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    Tensor input = real_arg(x, "x");
    if (arithmetic_of(input.dtype()) == DType::kInt32) return widened(input);
    if (is_float(input.dtype())) {
      const bool was_stored = input.value->is_stored();
      input = cast(clamped(widened(input), -0x1p32, 0x1p32), DType::kInt64);
      if (was_stored) engine().compute(*input.value);
    }
    return checked_indices(input, {INT32_MIN, {INT32_MAX}, Fault::Kind::kOverflow, "narrow"});
  });
}
