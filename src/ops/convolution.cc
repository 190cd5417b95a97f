// The convolutions, and the transposed ones that are the gradients of their inputs.
#include "kernels/conv/convolution.h"

#include "graph/record.h"
#include "graph/views.h"
#include "ops/abi.h"
#include "ops/window.h"

namespace kestrel {
namespace {

using Kernel = void (*)(const Convolution&);

struct ConvolutionNode final : ProductNode {
  ConvolutionNode(Kernel kernel, std::vector<Tensor> inputs, int channels, const Geometry& window)
      : ProductNode(std::move(inputs), channels), kernel(kernel) {
    geometry = window;
    const auto is_pointwise = [](const Axis& axis) {
      return axis.size == 1 && axis.stride == 1 && axis.pad == 0 && axis.in == axis.out;
    };
    if (kernel == convolve_depthwise) form = Form::kDepthwise;
    if (kernel == convolve && std::ranges::all_of(geometry.axes(), is_pointwise)) {
      form = Form::kPointwise;
    }
  }

  void run(const Epilogue& epilogue, float* out) const override {
    const Tensor& filter = inputs()[1];
    kernel({geometry, kernel == convolve_transposed ? filter.shape.back() : channels,
            inputs()[0].data<float>(), filter.value->weights(), epilogue, out});
  }

  Kernel kernel;
};

Tensor record_convolution(Kernel kernel, const Shape& shape, Tensor in, const Tensor& filter,
                          const Geometry& geometry) {
  if (in.count() == 0) return fill(DType::kFloat32, shape, 0);
  return record(DType::kFloat32, shape,
                std::make_unique<ConvolutionNode>(kernel, std::vector{std::move(in), filter},
                                                  shape.back(), geometry));
}

Tensor forward(Kernel kernel, kestrel_tensor x, kestrel_tensor filter, const Window& window) {
  Tensor in = window.channels_last(float_arg(x, "x"), "x");
  const Tensor& weights = float_arg(filter, "filter");
  require_filter(weights.shape, in.shape);
  Geometry geometry = window.over(in.shape, weights.shape);
  const int channels = weights.shape.back() * (kernel == convolve ? 1 : geometry.channels);
  const Shape shape = window.output_shape(geometry, channels);
  fold_pad(in, geometry, 0);
  return window.restore_layout(record_convolution(kernel, shape, std::move(in), weights, geometry));
}

Tensor transposed(kestrel_tensor dy, kestrel_tensor filter, const Shape& input_shape,
                  const Window& window) {
  const Shape shape = window.channels_last(input_shape, "input_shape");
  const Tensor& weights = float_arg(filter, "filter");
  require_filter(weights.shape, shape);
  const Geometry geometry = window.over(shape, weights.shape);
  const int channels = weights.shape.back();
  Tensor in = window.gradient(float_arg(dy, "dy"), geometry, channels);
  return window.restore_layout(
      record_convolution(convolve_transposed, shape, std::move(in), weights, geometry));
}

}  // namespace
}  // namespace kestrel

using namespace kestrel;

kestrel_status kestrel_conv2d(kestrel_tensor x, kestrel_tensor filter, const kestrel_window* window,
                              kestrel_tensor* out) {
  return produce(__func__, out, [&] { return forward(convolve, x, filter, {window, 4}); });
}

kestrel_status kestrel_conv3d(kestrel_tensor x, kestrel_tensor filter, const kestrel_window* window,
                              kestrel_tensor* out) {
  return produce(__func__, out, [&] { return forward(convolve, x, filter, {window, 5}); });
}

kestrel_status kestrel_depthwise_conv2d(kestrel_tensor x, kestrel_tensor filter,
                                        const kestrel_window* window, kestrel_tensor* out) {
  return produce(__func__, out,
                 [&] { return forward(convolve_depthwise, x, filter, {window, 4}); });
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
