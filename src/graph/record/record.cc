#include "graph/record/record.h"

#include "graph/record/recording.h"

namespace kestrel {
namespace {

// A view that moves nothing shares its input's value.
Tensor record_view(const Tensor& x, const Shape& shape, const op::View& view) {
  if (checked_count(shape, x.dtype()) == 0) return allocate(x.dtype(), shape);
  if (is_dense(placement_of(view, {0, dense_strides(x.shape)}), shape, x.count())) {
    return {x.value, shape};
  }
  return record(x.dtype(), shape, view, {x});
}

}  // namespace

Tensor allocate(DType dtype, const Shape& shape) {
  const int count = checked_count(shape, dtype);
  return {Value::stored(dtype, count, Buffer(int64_t{count} * size_of(dtype))), shape};
}

Tensor record(DType dtype, const Shape& shape, Op op, std::vector<Tensor> inputs) {
  const int count = checked_count(shape, dtype);
  if (count == 0) return allocate(dtype, shape);
  Tensor result{{}, shape};
  make_node(std::move(op), std::move(inputs), {{{dtype, shape}}}, false, &result.value);
  if (recording.trace) recording.trace->note_op({&result.value, 1});
  return result;
}

std::vector<Tensor> record(std::span<const Node::Result> results, Op op,
                           std::vector<Tensor> inputs) {
  for (const Node::Result& result : results) checked_count(result.shape, result.dtype);
  std::vector<ValueRef> values(results.size());
  make_node(std::move(op), std::move(inputs), results, false, values.data());
  if (recording.trace) recording.trace->note_op(values);
  std::vector<Tensor> tensors;
  tensors.reserve(results.size());
  for (size_t i = 0; i < results.size(); ++i) {
    const auto& [dtype, shape, value] = results[i];
    tensors.push_back(values[i]->count() > 0 ? Tensor{values[i], shape} : allocate(dtype, shape));
  }
  return tensors;
}

Tensor elementwise(const ElementCode& code, std::vector<Tensor> operands) {
  Shape shape = operands[0].shape;
  for (size_t i = 1; i < operands.size(); ++i) shape = broadcast(shape, operands[i].shape);
  return record(op_of(code).result, shape, op::Elementwise{code}, std::move(operands));
}

Tensor fill(DType dtype, const Shape& shape, double value) {
  return fill_with(dtype, shape, to_element(value, dtype));
}

Tensor fill_with(DType dtype, const Shape& shape, Element element) {
  checked_count(shape, dtype);
  const Tensor one = allocate(dtype, {1});
  *one.value->data<Element>() = element;
  const Dims zeros = Dims::filled(shape.size(), 0);
  return record_view(one, shape, {{}, zeros, zeros});
}

Tensor transpose(const Tensor& x, const Dims& order) {
  return record_view(x, x.shape.permuted(order), transposition(order));
}

Tensor slice(const Tensor& x, const Dims& begin, const Shape& size, const Dims& strides) {
  op::View view{begin, {}, {}};
  for (int axis = 0; axis < x.rank(); ++axis) {
    view.axes.push_back(axis);
    // A stride that is never taken may be too large to multiply.
    view.strides.push_back(size[axis] > 1 ? strides[axis] : 0);
  }
  return record_view(x, size, view);
}

Tensor tile(const Tensor& x, const Dims& repeats) {
  Shape shape = x.shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    shape[axis] = checked_size(int64_t{shape[axis]} * repeats[axis]);
  }
  if (checked_count(shape, x.dtype()) == 0) return allocate(x.dtype(), shape);
  if (shape == x.shape) return x;

  const auto above_one = [](const Dims& dims) {
    return std::ranges::count_if(dims, [](int size) { return size > 1; });
  };
  if (above_one(repeats) + above_one(x.shape) > kMaxRank) {
    // Too many axes for one view. Repeating one axis repeats the rows of a matrix.
    ValueRef value = x.value;
    for (int axis = x.rank() - 1; axis >= 0; --axis) {
      const int rows = x.shape.slice(0, axis).product();
      value = tile({value, {rows, value->count() / rows}}, {1, repeats[axis]}).value;
    }
    return {value, shape};
  }

  // Each axis becomes two, of which the outer stands still.
  Shape split;
  op::View view;
  const auto add_axis = [&](int size, int axis, int stride) {
    if (size == 1) return;
    split.push_back(size);
    view.axes.push_back(axis);
    view.strides.push_back(stride);
  };
  for (int axis = 0; axis < x.rank(); ++axis) {
    add_axis(repeats[axis], axis, 0);
    add_axis(x.shape[axis], axis, 1);
  }
  return {record_view(x, split, view).value, shape};
}

Tensor pad(const Tensor& x, const Dims& before, const Dims& after, double value) {
  Shape shape = x.shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    shape[axis] = checked_size(int64_t{before[axis]} + shape[axis] + after[axis]);
  }
  if (shape == x.shape) return x;
  if (x.count() == 0) return fill(x.dtype(), shape, value);
  return record(x.dtype(), shape, op::Pad{before, to_element(value, x.dtype())}, {x});
}

Tensor concat(std::vector<Tensor> parts, int axis) {
  const DType dtype = parts[0].dtype();
  Shape shape = parts[0].shape;
  int64_t joined = 0;
  for (const Tensor& part : parts) joined += part.shape[axis];
  shape[axis] = checked_size(joined);
  if (checked_count(shape, dtype) == 0) return allocate(dtype, shape);
  std::erase_if(parts, [](const Tensor& part) { return part.count() == 0; });
  if (parts.size() == 1) return parts[0];
  return record(dtype, shape, op::Concat{axis}, std::move(parts));
}

}  // namespace kestrel
