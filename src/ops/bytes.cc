// Products and convolutions with weights of 8 bits.
#include "graph/record/record.h"
#include "kernels/bytes/weights.h"
#include "ops/abi.h"
#include "ops/window.h"

namespace kestrel {
namespace {

// Bytes may be more than a tensor has elements.
bytes::Layout layout_of(const Shape& shape) {
  if (shape.size() < 2) fail("the weights are %s, but need two axes.", text(shape).data());
  checked_count(shape, DType::kBool);
  return {*bytes::chosen_tile(), shape.slice(0, shape.size() - 1).product(), shape.back()};
}

Tensor record_product(const Tensor& x, kestrel_tensor zero_point, kestrel_tensor packed,
                      const Shape& weights, const Geometry& geometry, const Shape& shape) {
  const Tensor& zero = tensor_arg(zero_point, "zero_point", {DType::kInt32});
  if (zero.count() != 1) fail("zero_point is %s, but must be one number.", text(zero.shape).data());
  const Tensor& words = tensor_arg(packed, "packed", {DType::kInt32});
  if (words.count() != layout_of(weights).words) {
    fail("packed is not what kestrel_pack_bytes makes of weights of %s.", text(weights).data());
  }
  if (x.count() == 0) return fill(DType::kInt32, shape, 0);
  return record(DType::kInt32, shape, ByteProduct{geometry, weights.back()}, {x, words, zero});
}

}  // namespace
}  // namespace kestrel

using namespace kestrel;

kestrel_status kestrel_pack_bytes(kestrel_tensor words, bool is_signed, const int32_t* shape,
                                  int32_t rank, const int32_t* order, int32_t order_count,
                                  kestrel_tensor zero_points, kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    const Tensor& from = tensor_arg(words, "words", {DType::kInt32});
    const Tensor& zeros = tensor_arg(zero_points, "zero_points", {DType::kInt32});
    const Shape stored = dims_arg(shape, rank, "shape");
    const int count = checked_count(stored, DType::kBool);
    if (from.count() != ceil_div(count, 4)) {
      fail("%d words do not hold the bytes of %s.", from.count(), text(stored).data());
    }
    const Dims axes = order_arg(order, order_count, stored);
    const bytes::Source source{stored.permuted(axes), dense_strides(stored).permuted(axes),
                               is_signed, zeros.count() == 1};
    const bytes::Layout layout = layout_of(source.shape);
    if (!source.has_one_zero_point && zeros.count() != layout.columns) {
      fail("got %d zero points for %d columns.", zeros.count(), layout.columns);
    }
    if (count == 0) return fill(DType::kInt32, {layout.words}, 0);
    return record(DType::kInt32, {layout.words}, op::PackBytes{source}, {from, zeros});
  });
}

kestrel_status kestrel_fit_bytes(kestrel_tensor x, kestrel_tensor* scale,
                                 kestrel_tensor* zero_point) {
  return produce(__func__, {scale, zero_point}, [&] {
    return record({{{DType::kFloat32, {}}, {DType::kInt32, {}}}}, op::FitBytes{},
                  {float_arg(x, "x")});
  });
}

kestrel_status kestrel_byte_matmul(kestrel_tensor x, kestrel_tensor zero_point,
                                   kestrel_tensor packed, int32_t columns, kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    const Tensor& left = numeric_arg(x, "x");
    const int depth = last_axis(left, "x").size;
    require_at_least(columns, 0, "columns");
    Shape shape = left.shape;
    shape.back() = columns;
    Geometry geometry;
    geometry.batch = depth > 0 ? left.count() / depth : 0;
    geometry.channels = depth;
    return record_product(left, zero_point, packed, {depth, columns}, geometry, shape);
  });
}

kestrel_status kestrel_byte_conv2d(kestrel_tensor x, kestrel_tensor zero_point,
                                   kestrel_tensor packed, const int32_t* filter_shape, int32_t rank,
                                   const kestrel_window* window, kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    const Window moving(window, 4);
    const Tensor in = moving.channels_last(numeric_arg(x, "x"), "x");
    const Shape filter = dims_arg(filter_shape, rank, "filter_shape");
    checked_count(filter, DType::kBool);
    require_filter(filter, in.shape);
    const Geometry geometry = moving.over(in.shape, filter);
    return moving.restore_layout(record_product(in, zero_point, packed, filter, geometry,
                                                moving.output_shape(geometry, filter.back())));
  });
}
