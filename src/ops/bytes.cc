// Quantization, and arithmetic on int8 and uint8.
#include <cmath>

#include "graph/record/record.h"
#include "ops/abi.h"
#include "ops/groups.h"
#include "ops/window.h"

using namespace kestrel;
using enum DType;

namespace {

const Tensor& bytes_arg(kestrel_tensor handle, const char* name) {
  return tensor_arg(handle, name, {kInt8, kUint8});
}

DType byte_dtype_arg(kestrel_dtype code) {
  const DType dtype = dtype_arg(code);
  if (!is_byte(dtype)) fail("dtype is %s, but must be int8 or uint8.", name_of(dtype));
  return dtype;
}

// It has one element or `count`, and comes back with `count`.
Tensor vector_arg(kestrel_tensor handle, const char* name, DType dtype, int count) {
  const Tensor& x = tensor_arg(handle, name, {dtype});
  if (x.count() == count) return {x.value, {count}};
  if (x.count() != 1) fail("%s has %d elements, but must have 1 or %d.", name, x.count(), count);
  return tile({x.value, {1}}, {count});
}

int byte_arg(int value, DType dtype, const char* name) {
  const auto [low, high] = bytes::Clamp::whole(dtype);
  if (value < low || value > high)
    fail("%s is %d, which is beyond %s.", name, value, name_of(dtype));
  return value;
}

bytes::Clamp clamp_arg(int low, int high, DType dtype) {
  require_at_least(high, low, "high");
  return {byte_arg(low, dtype, "low"), byte_arg(high, dtype, "high")};
}

Tensor record_product(std::vector<Tensor> inputs, const Geometry& geometry, const Shape& shape,
                      bool is_depthwise = false) {
  if (inputs[0].count() == 0) return fill(kInt32, shape, 0);
  const ByteProduct product{
      geometry, shape.back(), is_depthwise, {inputs[0].dtype(), inputs[1].dtype()}};
  return record(kInt32, shape, product, std::move(inputs));
}

Tensor broadcast_to(const Tensor& x, const Shape& shape) {
  const Shape own = joined(Dims::filled(shape.size() - x.rank(), 1), x.shape);
  Dims repeats = shape;
  for (int axis = 0; axis < own.size(); ++axis) repeats[axis] = own[axis] == 1 ? shape[axis] : 1;
  return own == shape ? x : tile({x.value, own}, repeats);
}

}  // namespace

kestrel_status kestrel_fit_quantization(kestrel_tensor x, kestrel_tensor* scale,
                                        kestrel_tensor* zero_point) {
  return produce(__func__, {scale, zero_point}, [&] {
    return record({{{kFloat32, {}}, {kInt32, {}}}}, op::FitQuantization{}, {float_arg(x, "x")});
  });
}

kestrel_status kestrel_quantize(kestrel_tensor x, kestrel_tensor scale, kestrel_tensor zero_point,
                                kestrel_dtype dtype, kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    const Tensor& in = float_arg(x, "x");
    return record(byte_dtype_arg(dtype), in.shape, op::Quantize{},
                  {in, vector_arg(scale, "scale", kFloat32, 1),
                   vector_arg(zero_point, "zero_point", kInt32, 1)});
  });
}

kestrel_status kestrel_requantize(kestrel_tensor sums, kestrel_tensor bias, kestrel_tensor factor,
                                  kestrel_tensor zero_point, kestrel_dtype dtype, int32_t low,
                                  int32_t high, kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    const Tensor& in = tensor_arg(sums, "sums", {kInt32});
    const int columns = in.rank() > 0 ? in.shape.back() : 1;
    const DType result = byte_dtype_arg(dtype);
    return record(result, in.shape, op::Requantize{clamp_arg(low, high, result)},
                  {in, vector_arg(bias, "bias", kInt32, columns),
                   vector_arg(factor, "factor", kFloat32, columns),
                   vector_arg(zero_point, "zero_point", kInt32, 1)});
  });
}

kestrel_status kestrel_integer_matmul(kestrel_tensor x, kestrel_tensor x_zero_point,
                                      kestrel_tensor weights, kestrel_tensor zero_points,
                                      kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    const Tensor& left = bytes_arg(x, "x");
    const Tensor& right = bytes_arg(weights, "weights");
    const int depth = last_axis(left, "x").size;
    require_rank(right.shape, "weights", 2);
    if (right.shape[0] != depth)
      fail("%s cannot be multiplied by %s.", text(left.shape).data(), text(right.shape).data());
    Shape shape = left.shape;
    shape.back() = right.shape[1];
    Geometry geometry;
    geometry.batch = depth > 0 ? left.count() / depth : 0;
    geometry.channels = depth;
    return record_product({left, right, vector_arg(x_zero_point, "x_zero_point", kInt32, 1),
                           vector_arg(zero_points, "zero_points", kInt32, shape.back())},
                          geometry, shape);
  });
}

kestrel_status kestrel_integer_conv2d(kestrel_tensor x, kestrel_tensor x_zero_point,
                                      kestrel_tensor filter, kestrel_tensor zero_points,
                                      int32_t groups, const kestrel_window* window,
                                      kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    const Window moving(window, 4);
    Tensor in = moving.channels_last(bytes_arg(x, "x"), "x");
    const Tensor& weights = bytes_arg(filter, "filter");
    const bool is_depthwise = group_of(in.shape, weights.shape, groups).back() == 1 && groups > 1;
    const int columns = weights.shape.back();
    const Tensor zero = vector_arg(x_zero_point, "x_zero_point", kInt32, 1);
    const Tensor zeros = vector_arg(zero_points, "zero_points", kInt32, columns);
    if (is_depthwise && columns != groups) {
      const Tensor copies = tile({in.value, joined(in.shape, {1})}, {1, 1, 1, 1, columns / groups});
      in = {copies.value, joined(in.shape.slice(0, 3), {columns})};
    }
    const int parts = is_depthwise ? 1 : groups;
    return moving.restore_layout(by_groups(parts, [&](int i) {
      const Tensor part = part_of(in, i, parts);
      const Geometry geometry = moving.over(part.shape, weights.shape);
      return record_product({part, part_of(weights, i, parts), zero, part_of(zeros, i, parts)},
                            geometry, moving.output_shape(geometry, columns / parts), is_depthwise);
    }));
  });
}

kestrel_status kestrel_quantized_binary(kestrel_binary_op op, kestrel_tensor a, double a_scale,
                                        int32_t a_zero_point, kestrel_tensor b, double b_scale,
                                        int32_t b_zero_point, double scale, int32_t zero_point,
                                        int32_t low, int32_t high, kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    const Tensor& left = bytes_arg(a, "a");
    const Tensor& right = bytes_arg(b, "b");
    require_same_dtype(right, "b", left, "a");
    if (op != KESTREL_BINARY_ADD && op != KESTREL_BINARY_SUB && op != KESTREL_BINARY_MUL)
      fail("op is %d, but must be add, sub or mul.", op);
    const DType dtype = left.dtype();
    const auto first = static_cast<float>(a_scale);
    const auto second = static_cast<float>(b_scale);
    const auto own = static_cast<float>(scale);
    const bool multiplies = op == KESTREL_BINARY_MUL;
    BytePair pair{
        multiplies,
        {(multiplies ? first * second : first) / own, multiplies ? 1 : second / own},
        {byte_arg(a_zero_point, dtype, "a_zero_point"),
         byte_arg(b_zero_point, dtype, "b_zero_point"), byte_arg(zero_point, dtype, "zero_point")},
        clamp_arg(low, high, dtype)};
    for (const float ratio : pair.ratios) {
      const float least = pair.multiplies ? 0x1p-16F : 0x1p-10F;
      if (!(ratio >= least && ratio < 256))
        fail_limit("the ratio %g of the scales is beyond the limit of %g to 256.", ratio, least);
    }
    if (op == KESTREL_BINARY_SUB) pair.ratios[1] = -pair.ratios[1];
    const Shape shape = broadcast(left.shape, right.shape);
    return record(dtype, shape, pair, {broadcast_to(left, shape), broadcast_to(right, shape)});
  });
}

kestrel_status kestrel_block_matmul(kestrel_tensor x, kestrel_tensor levels, kestrel_tensor scales,
                                    kestrel_tensor zero_points, int32_t bits, int32_t block,
                                    kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    std::vector inputs{float_arg(x, "x"), bytes_arg(levels, "levels"), float_arg(scales, "scales")};
    const DType dtype = inputs[1].dtype();
    if (zero_points != 0) inputs.push_back(tensor_arg(zero_points, "zero_points", {dtype}));
    if (bits != 8 && (bits != 4 || dtype != kUint8))
      fail("bits is %d, but must be 8, or 4 for uint8.", bits);
    if (block <= 0 || block % BlockProduct::kUnit != 0)
      fail("block is %d, but must be a multiple of %d.", block, BlockProduct::kUnit);
    const int depth = last_axis(inputs[0], "x").size;
    require_at_least(depth, 1, "the last axis of x");
    require_rank(inputs[2].shape, "scales", 2);
    const BlockProduct product{bits,          block, depth, inputs[2].shape[0], zero_points != 0,
                               dtype == kInt8};
    checked_size(int64_t{product.blocks()} * block);
    const std::array words = product.row_words();
    require_shape(inputs[1], "levels", {product.columns, 4 * words[0]});
    require_shape(inputs[2], "scales", {product.columns, words[1]});
    if (zero_points != 0) require_shape(inputs[3], "zero_points", {product.columns, 4 * words[2]});
    Shape shape = inputs[0].shape;
    shape.back() = product.columns;
    return record(kFloat32, shape, product, std::move(inputs));
  });
}

kestrel_status kestrel_look_up(kestrel_tensor x, kestrel_tensor table, kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    const Tensor& in = bytes_arg(x, "x");
    const Tensor& entries = bytes_arg(table, "table");
    require_shape(entries, "table", {256});
    return record(entries.dtype(), in.shape, op::LookUp{}, {in, entries});
  });
}
