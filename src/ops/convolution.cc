// The convolutions, and the transposed ones that are the gradients of their inputs.
#include "kernels/conv/convolution.h"

#include "graph/record/record.h"
#include "ops/abi.h"
#include "ops/groups.h"
#include "ops/settings.h"
#include "ops/window.h"

namespace kestrel {
namespace {

using enum ConvolutionKind;

Tensor record_convolution(const Convolution& convolution, const Shape& shape, const Tensor& in,
                          const Tensor& filter) {
  if (in.count() == 0) return fill(DType::kFloat32, shape, 0);
  return record(DType::kFloat32, shape, convolution, {in, filter});
}

// These two work on channels-last tensors.

Tensor convolve(ConvolutionKind kind, const Tensor& in, const Tensor& weights,
                const Window& window) {
  require_filter(weights.shape, in.shape);
  const Geometry geometry = window.over(in.shape, weights.shape);
  const int channels = weights.shape.back() * (kind == kDense ? 1 : geometry.channels);
  const Convolution convolution{kind, geometry, channels, settings.may_use_winograd};
  return record_convolution(convolution, window.output_shape(geometry, channels), in, weights);
}

Tensor spread(const Tensor& in, const Tensor& weights, const Shape& shape, const Window& window) {
  const Convolution convolution{kTransposed, window.over(shape, weights.shape),
                                weights.shape.back(), settings.may_use_winograd};
  return record_convolution(convolution, shape, in, weights);
}

Tensor forward(ConvolutionKind kind, kestrel_tensor x, kestrel_tensor filter,
               const Window& window) {
  const Tensor in = window.channels_last(float_arg(x, "x"), "x");
  return window.restore_layout(convolve(kind, in, float_arg(filter, "filter"), window));
}

int window_rank(const Shape& shape) { return shape.size() == 5 ? 5 : 4; }

Tensor transposed(kestrel_tensor dy, kestrel_tensor filter, int groups, const Shape& input_shape,
                  const Window& window) {
  const Shape shape = window.channels_last(input_shape, "input_shape");
  const Tensor& weights = float_arg(filter, "filter");
  const Shape group = group_of(shape, weights.shape, groups);
  const Tensor in =
      window.gradient(float_arg(dy, "dy"), window.over(shape, weights.shape), weights.shape.back());
  return window.restore_layout(by_groups(groups, [&](int i) {
    return spread(part_of(in, i, groups), part_of(weights, i, groups), group, window);
  }));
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
    return transposed(dy, filter, 1, dims_arg(input_shape, rank, "input_shape"), {window, 4});
  });
}

kestrel_status kestrel_conv3d_backprop_input(kestrel_tensor dy, kestrel_tensor filter,
                                             const int32_t* input_shape, int32_t rank,
                                             const kestrel_window* window, kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    return transposed(dy, filter, 1, dims_arg(input_shape, rank, "input_shape"), {window, 5});
  });
}

kestrel_status kestrel_grouped_conv(kestrel_tensor x, kestrel_tensor filter, int32_t groups,
                                    const kestrel_window* window, kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    const Tensor& input = float_arg(x, "x");
    const Window moving(window, window_rank(input.shape));
    const Tensor in = moving.channels_last(input, "x");
    const Tensor& weights = float_arg(filter, "filter");
    if (group_of(in.shape, weights.shape, groups).back() == 1 && groups > 1 && in.rank() == 4) {
      const Shape shape{weights.shape[0], weights.shape[1], groups, weights.shape[3] / groups};
      return moving.restore_layout(convolve(kDepthwise, in, {weights.value, shape}, moving));
    }
    return moving.restore_layout(by_groups(groups, [&](int i) {
      return convolve(kDense, part_of(in, i, groups), part_of(weights, i, groups), moving);
    }));
  });
}

kestrel_status kestrel_grouped_conv_backprop_input(kestrel_tensor dy, kestrel_tensor filter,
                                                   int32_t groups, const int32_t* input_shape,
                                                   int32_t rank, const kestrel_window* window,
                                                   kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    const Shape shape = dims_arg(input_shape, rank, "input_shape");
    return transposed(dy, filter, groups, shape, {window, window_rank(shape)});
  });
}
