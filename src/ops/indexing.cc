#include "ops/indexing.h"

#include <cstring>

#include "graph/evaluate.h"
#include "graph/record.h"
#include "graph/views.h"
#include "kernels/copy.h"
#include "kernels/index/slices.h"
#include "ops/abi.h"

namespace kestrel {
namespace {

// Its inputs are a table and the indices into it, of which each batch has `count`.
struct GatherNode final : PlainNode {
  static constexpr Kind kKind = Kind::kGather;
  GatherNode(std::vector<Tensor> inputs, AxisView slices, int count)
      : PlainNode(kKind, std::move(inputs)), slices(slices), count(count) {}

  void run(void* out) const override {
    const Tensor& indices = inputs()[1];
    gather_slices(slices, inputs()[0].data(), indices.data<int32_t>(), indices.count() / count,
                  count, out);
  }

  AxisView slices;
  int count;
};

}  // namespace

void require_indices(const Tensor& indices, int lowest, int highest) {
  if (indices.count() == 0) return;
  const Extent extent = extent_of(elements_of<int32_t>(indices));
  if (extent.lowest < lowest || extent.highest > highest) {
    fail("the index value %d is not in [0, %d].",
         extent.lowest < lowest ? extent.lowest : extent.highest, highest);
  }
}

Tensor gather(const Tensor& x, const Tensor& indices, int axis, int batch_axes) {
  const Shape picked = indices.shape.slice(batch_axes, indices.rank());
  const Shape shape =
      joined(joined(x.shape.slice(0, axis), picked), x.shape.slice(axis + 1, x.rank()));
  AxisView slices = AxisView::of(x.shape, axis);
  slices.inner *= size_of(x.dtype());
  return record(x.dtype(), shape,
                std::make_unique<GatherNode>(std::vector{x, indices}, slices, picked.product()));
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
  const int32_t* index = elements_of<int32_t>(indices).data();
  Tensor numbers = allocate(DType::kInt32, indices.shape.slice(0, indices.rank() - 1));
  for (int32_t& number : std::span(numbers.value->data<int32_t>(), numbers.count())) {
    number = 0;
    for (int axis = 0; axis < depth; ++axis) {
      if (index[axis] < 0 || index[axis] >= shape[axis]) {
        fail("the indices %s do not index into the shape %s.",
             text(Dims(std::span(index, depth))).data(), text(shape).data());
      }
      number = number * shape[axis] + index[axis];
    }
    index += depth;
  }
  return {std::move(numbers), shape.slice(0, depth).product(), shape.slice(depth, shape.size())};
}

// `base` is read through its view, as it is often a fill that need never be stored. Slices
// that are to be added are read through their gather, as in a sum of embeddings.
Tensor scatter(const Tensor& base, const Tensor& numbers, const Tensor& updates, bool add) {
  if (updates.count() == 0) return base;
  const View view = view_of(base);
  std::vector inputs{view.source, numbers, updates};
  const auto* gathered = pending_on<GatherNode>(*updates.value);
  if (add && gathered != nullptr && gathered->slices.outer == 1 &&
      gathered->count == numbers.count()) {
    inputs = {view.source, numbers, gathered->inputs()[0], gathered->inputs()[1]};
  }
  const int size = updates.count() / numbers.count();
  return defer(base.dtype(), base.shape, std::move(inputs),
               [shape = base.shape, placement = view.placement, size, add](Inputs in, void* out) {
                 const DType dtype = in[0].dtype();
                 copy_strided(size_of(dtype), shape,
                              in[0].data<std::byte>() + placement.offset * size_of(dtype),
                              placement.strides, out, dense_strides(shape));
                 const std::span indices(in[1].data<int32_t>(), in[1].count());
                 if (add) {
                   const int32_t* picks = in.size() > 3 ? in[3].data<int32_t>() : nullptr;
                   add_slices(dtype, indices, shape.product() / size, size, in[2].data(), picks,
                              out);
                 } else {
                   put_slices(indices, size * size_of(dtype), in[2].data(), out);
                 }
               });
}

void count_bins(Inputs in, int size, void* out) {
  const auto [rows, length, inner] = AxisView::of(in[0].shape, in[0].rank() - 1);
  std::memset(out, 0, sizeof(uint32_t) * rows * size);
  for (int row = 0; row < rows; ++row) {
    const std::span values(in[0].data<int32_t>() + row * length, length);
    uint32_t* bins = static_cast<uint32_t*>(out) + row * size;
    if (in[1].count() > 0) {
      add_slices(in[1].dtype(), values, size, 1, in[1].data<uint32_t>() + row * length, nullptr,
                 bins);
      continue;
    }
    // A float stops counting at 2^24.
    for (const int value : values) {
      if (value < size) ++bins[value];
    }
    for (int bin = 0; in[1].dtype() == DType::kFloat32 && bin < size; ++bin) {
      bins[bin] = std::bit_cast<uint32_t>(static_cast<float>(bins[bin]));
    }
  }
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
    require_indices(picks, 0, input.shape[axis] - 1);
    return gather(input, picks, axis, batch_axes);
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
    require_indices(segments, INT32_MIN, count - 1);
    return scatter(zeros, segments, input, true);
  });
}

kestrel_status kestrel_bincount(kestrel_tensor x, kestrel_tensor weights, int32_t size,
                                kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    const Tensor& values = tensor_arg(x, "x", {DType::kInt32});
    const Tensor& amounts = numeric_arg(weights, "weights");
    last_axis(values, "x");
    if (amounts.count() > 0) require_shape(amounts, "weights", values.shape);
    const int lowest = extent_of(elements_of<int32_t>(values)).lowest;
    if (lowest < 0) fail("x must be non-negative, but holds %d.", lowest);
    Shape shape = values.shape;
    shape.back() = size;
    return defer(amounts.dtype(), shape, {values, amounts},
                 [size](Inputs in, void* result) { count_bins(in, size, result); });
  });
}

kestrel_status kestrel_one_hot(kestrel_tensor indices, int32_t depth, kestrel_dtype dtype,
                               double on, double off, kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    const Tensor& input = tensor_arg(indices, "indices", {DType::kInt32});
    const DType type = dtype_arg(dtype);
    const auto mark = [depth, size = size_of(type), hot = to_element(on, type),
                       cold = to_element(off, type)](Inputs in, void* result) {
      if (cold == 0) {
        std::memset(result, 0, in[0].count() * depth * size);
      } else {
        copy_strided(size, {in[0].count() * depth}, &cold, {0}, result, {1});
      }
      for (int row = 0; row < in[0].count(); ++row) {
        const int index = in[0].data<int32_t>()[row];
        if (index < 0 || index >= depth) continue;
        std::byte* to = static_cast<std::byte*>(result) + (row * depth + index) * size;
        simd::copy_row(reinterpret_cast<uint8_t*>(to), reinterpret_cast<const uint8_t*>(&hot),
                       size);
      }
    };
    return defer(type, joined(input.shape, {depth}), {input}, mark);
  });
}
