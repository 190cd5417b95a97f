#include "graph/record/record.h"
#include "ops/abi.h"
#include "ops/elementwise.h"
#include "ops/reductions.h"

using namespace kestrel;

namespace {

Tensor operator+(const Tensor& a, const Tensor& b) { return binary(KESTREL_BINARY_ADD, a, b); }
Tensor operator-(const Tensor& a, const Tensor& b) { return binary(KESTREL_BINARY_SUB, a, b); }
Tensor operator*(const Tensor& a, const Tensor& b) { return binary(KESTREL_BINARY_MUL, a, b); }

Tensor neighbourhood_sum(const Tensor& x, int radius) {
  last_axis(x, "x");
  require_at_least(radius, 0, "radius");
  return record(DType::kFloat32, x.shape, op::NeighbourSum{radius}, {x});
}

Tensor local_norm(const Tensor& x, int radius, float bias, float alpha) {
  return neighbourhood_sum(x * x, radius) * constant(alpha) + constant(bias);
}

// The kernel cannot pause within a row, whereas these ops can.
constexpr int kLongestSoftmaxRow = 1 << 21;

Tensor softmax_of_long_rows(const Tensor& x) {
  Shape rows = x.shape;
  rows.back() = 1;
  const Tensor powers = unary(KESTREL_UNARY_EXP, x - reduce(KESTREL_REDUCE_MAX, x, rows));
  return binary(KESTREL_BINARY_DIV, powers, reduce(KESTREL_REDUCE_SUM, powers, rows));
}

}  // namespace

kestrel_status kestrel_softmax(kestrel_tensor x, kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    const Tensor& input = float_arg(x, "x");
    if (last_axis(input, "x").size > kLongestSoftmaxRow) return softmax_of_long_rows(input);
    return record(DType::kFloat32, input.shape, op::Softmax{}, {input});
  });
}

kestrel_status kestrel_batch_norm(kestrel_tensor x, kestrel_tensor mean, kestrel_tensor variance,
                                  kestrel_tensor scale, kestrel_tensor offset, float epsilon,
                                  kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    const Tensor& input = float_arg(x, "x");
    const Tensor factor = elementwise(
        {ElementFunction::kNormFactor, DType::kFloat32},
        {float_arg(scale, "scale"), float_arg(variance, "variance"), constant(epsilon)});
    // In this form, all three ops fold into a convolution before them.
    Tensor result = (input - float_arg(mean, "mean")) * factor + float_arg(offset, "offset");
    if (result.count() != input.count()) {
      fail("the statistics would widen x from %s to %s.", text(input.shape).data(),
           text(result.shape).data());
    }
    result.shape = input.shape;
    return result;
  });
}

kestrel_status kestrel_lrn(kestrel_tensor x, int32_t radius, float bias, float alpha, float beta,
                           kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    const Tensor& input = float_arg(x, "x");
    return input *
           binary(KESTREL_BINARY_POW, local_norm(input, radius, bias, alpha), constant(-beta));
  });
}

kestrel_status kestrel_lrn_backprop(kestrel_tensor x, kestrel_tensor y, kestrel_tensor dy,
                                    int32_t radius, float bias, float alpha, float beta,
                                    kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    const Tensor& input = float_arg(x, "x");
    const Tensor& output = float_arg(y, "y");
    const Tensor& gradient = float_arg(dy, "dy");
    require_shape(output, "y", input.shape);
    require_shape(gradient, "dy", input.shape);
    const Tensor norm = local_norm(input, radius, bias, alpha);
    const Tensor through_norms =
        neighbourhood_sum(binary(KESTREL_BINARY_DIV, gradient * output, norm), radius);
    return gradient * binary(KESTREL_BINARY_POW, norm, constant(-beta)) -
           through_norms * input * constant(2 * alpha * beta);
  });
}
