// The ops that only move elements.
#include <algorithm>

#include "graph/record/record.h"
#include "ops/abi.h"

using namespace kestrel;

namespace {

// The counts before each axis, and those after.
std::array<Dims, 2> pads_arg(const int32_t* pads, int32_t pad_count, const Tensor& input) {
  if (pad_count != 2 * input.rank()) {
    fail("pads has %d entries, but needs two for each axis of %s.", pad_count,
         text(input.shape).data());
  }
  std::array<Dims, 2> sides;
  int side = 0;
  for (const int count : list_arg(pads, pad_count, "pads")) {
    if (count < 0) fail("pads holds the negative count %d.", count);
    sides[side++ % 2].push_back(count);
  }
  return sides;
}

}  // namespace

kestrel_status kestrel_fill(kestrel_dtype dtype, const int32_t* shape, int32_t rank, double value,
                            kestrel_tensor* out) {
  return produce(__func__, out,
                 [&] { return fill(dtype_arg(dtype), dims_arg(shape, rank, "shape"), value); });
}

kestrel_status kestrel_reshape(kestrel_tensor x, const int32_t* shape, int32_t rank,
                               kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    const Tensor& input = tensor_arg(x, "x");
    const Shape target = dims_arg(shape, rank, "shape");
    if (checked_count(target, input.dtype()) != input.count()) {
      fail("the shapes %s and %s differ in size.", text(input.shape).data(), text(target).data());
    }
    return Tensor{input.value, target};
  });
}

kestrel_status kestrel_transpose(kestrel_tensor x, const int32_t* order, int32_t rank,
                                 kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    const Tensor& input = tensor_arg(x, "x");
    return transpose(input, order_arg(order, rank, input.shape));
  });
}

kestrel_status kestrel_slice(kestrel_tensor x, const int32_t* begin, int32_t begin_count,
                             const int32_t* size, int32_t size_count, const int32_t* step,
                             int32_t step_count, kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    const Tensor& input = tensor_arg(x, "x");
    const Dims firsts = per_axis_arg(begin, begin_count, "begin", input);
    const Shape shape = per_axis_arg(size, size_count, "size", input);
    const Dims steps = per_axis_arg(step, step_count, "step", input);
    for (int axis = 0; axis < input.rank(); ++axis) {
      if (steps[axis] == 0) fail("the slice's steps %s hold a zero.", text(steps).data());
      const int64_t first = firsts[axis];
      const int64_t last = first + (int64_t{shape[axis]} - 1) * steps[axis];
      const bool inside = std::min(first, last) >= 0 && std::max(first, last) < input.shape[axis];
      if (shape[axis] < 0 || (shape[axis] > 0 && !inside)) {
        fail("the slice of size %s from %s does not lie inside the shape %s.", text(shape).data(),
             text(firsts).data(), text(input.shape).data());
      }
    }
    return slice(input, firsts, shape, steps);
  });
}

kestrel_status kestrel_tile(kestrel_tensor x, const int32_t* repeats, int32_t rank,
                            kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    const Tensor& input = tensor_arg(x, "x");
    const Dims counts = per_axis_arg(repeats, rank, "repeats", input);
    for (const int count : counts) {
      if (count < 0) fail("repeats %s holds a negative count.", text(counts).data());
    }
    return tile(input, counts);
  });
}

kestrel_status kestrel_pad(kestrel_tensor x, const int32_t* pads, int32_t pad_count, double value,
                           kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    const Tensor& input = tensor_arg(x, "x");
    const auto [before, after] = pads_arg(pads, pad_count, input);
    return pad(input, before, after, value);
  });
}

kestrel_status kestrel_concat(const kestrel_tensor* parts, int32_t part_count, int32_t axis,
                              kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    std::vector<Tensor> tensors;
    for (const kestrel_tensor part : list_arg(parts, part_count, "parts")) {
      tensors.push_back(tensor_arg(part, "a part"));
    }
    if (tensors.empty()) fail("there must be at least one part.");
    const Tensor& first = tensors[0];
    axis_arg(axis, first.rank());
    for (const Tensor& part : tensors) {
      require_same_dtype(part, "a part", first, "the first");
      Shape shape = part.shape;
      if (part.rank() == first.rank()) shape[axis] = first.shape[axis];
      if (shape != first.shape) {
        fail("the shapes %s and %s may differ only along axis %d.", text(first.shape).data(),
             text(part.shape).data(), axis);
      }
    }
    return concat(std::move(tensors), axis);
  });
}

kestrel_status kestrel_mirror_pad(kestrel_tensor x, const int32_t* pads, int32_t pad_count,
                                  bool repeat_edge, kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    const Tensor& input = tensor_arg(x, "x");
    const auto [before, after] = pads_arg(pads, pad_count, input);
    const int skipped = repeat_edge ? 0 : 1;
    Shape shape = input.shape;
    for (int axis = 0; axis < input.rank(); ++axis) {
      const int longest = std::max(shape[axis] - skipped, 0);
      if (std::max(before[axis], after[axis]) > longest) {
        fail("axis %d of %s can mirror at most %d elements.", axis, text(input.shape).data(),
             longest);
      }
      shape[axis] = checked_size(int64_t{before[axis]} + shape[axis] + after[axis]);
    }
    return record(input.dtype(), shape, op::MirrorPad{before, repeat_edge}, {input});
  });
}

kestrel_status kestrel_range(kestrel_dtype dtype, double start, double step, int32_t count,
                             kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    const DType type = dtype_arg(dtype);
    if (!is_float(type) && !is_integer(type)) fail("a range cannot be %s.", name_of(type));
    return record(type, {count}, op::Sequence{start, step}, {});
  });
}
