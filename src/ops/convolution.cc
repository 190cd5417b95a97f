// The convolutions, and the transposed ones that are the gradients of their inputs.
#include "kernels/conv/convolution.h"

#include "graph/engine.h"
#include "graph/record.h"
#include "ops/abi.h"
#include "ops/window.h"

namespace kestrel {
namespace {

using enum ConvolutionKind;

Tensor record_convolution(const Convolution& convolution, const Shape& shape, const Tensor& in,
                          const Tensor& filter) {
  if (in.count() == 0) return fill(DType::kFloat32, shape, 0);
  return record(DType::kFloat32, shape, convolution, {in, filter});
}

Tensor forward(ConvolutionKind kind, kestrel_tensor x, kestrel_tensor filter,
               const Window& window) {
  const Tensor in = window.channels_last(float_arg(x, "x"), "x");
  const Tensor& weights = float_arg(filter, "filter");
  require_filter(weights.shape, in.shape);
  const Geometry geometry = window.over(in.shape, weights.shape);
  const int channels = weights.shape.back() * (kind == kDense ? 1 : geometry.channels);
  const Shape shape = window.output_shape(geometry, channels);
  const Convolution convolution{kind, geometry, channels, engine().may_use_winograd};
  return window.restore_layout(record_convolution(convolution, shape, in, weights));
}

Tensor transposed(kestrel_tensor dy, kestrel_tensor filter, const Shape& input_shape,
                  const Window& window) {
  const Shape shape = window.channels_last(input_shape, "input_shape");
  const Tensor& weights = float_arg(filter, "filter");
  require_filter(weights.shape, shape);
  const Geometry geometry = window.over(shape, weights.shape);
  const int channels = weights.shape.back();
  const Tensor in = window.gradient(float_arg(dy, "dy"), geometry, channels);
  const Convolution convolution{kTransposed, geometry, channels, engine().may_use_winograd};
  return window.restore_layout(record_convolution(convolution, shape, in, weights));
}

}  // namespace
}  // namespace kestrel

using namespace kestrel;

kestrel_status kestrel_conv2d(kestrel_tensor x, kestrel_tensor filter, const kestrel_window* window,
                              kestrel_tensor* out) {
  return produce(__func__, out, [&] { return forward(kDense, x, filter, {window, 4}); });
}

kestrel_status kestrel_conv3d(kestrel_tensor x, kestrel_tensor filter, const kestrel_window* window,
                              kestrel_tensor* out) {
  return produce(__func__, out, [&] { return forward(kDense, x, filter, {window, 5}); });
}

kestrel_status kestrel_depthwise_conv2d(kestrel_tensor x, kestrel_tensor filter,
                                        const kestrel_window* window, kestrel_tensor* out) {
  return produce(__func__, out, [&] { return forward(kDepthwise, x, filter, {window, 4}); });
}

kestrel_status kestrel_conv2d_backprop_input(kestrel_tensor dy, kestrel_tensor filter,
                                             const int32_t* input_shape, int32_t rank,
                                             const kestrel_window* window, kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    return transposed(dy, filter, dims_arg(input_shape, rank, "input_shape"), {window, 4});
  });
}

kestrel_status kestrel_conv3d_backprop_input(kestrel_tensor dy, kestrel_tensor filter,
                                             const int32_t* input_shape, int32_t rank,
                                             const kestrel_window* window, kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    return transposed(dy, filter, dims_arg(input_shape, rank, "input_shape"), {window, 5});
  });
}
