// The gradients of filters, and of a depthwise convolution's input.
#include "graph/record/record.h"
#include "kernels/conv/depthwise.h"
#include "ops/abi.h"
#include "ops/matmul.h"
#include "ops/window.h"

using namespace kestrel;

namespace {

constexpr DType kFloat = DType::kFloat32;

enum class Kind : uint8_t { kDense, kDepthwise };

// The forward op, and the checked gradient of its result.
struct Backward {
  // `input` is channels-last.
  Backward(Kind kind, const Window& window, const Shape& input, const Shape& filter,
           kestrel_tensor dy_handle) {
    require_filter(filter, input);
    checked_count(filter, kFloat);
    geometry = window.over(input, filter);
    const int channels = filter.back() * (kind == Kind::kDepthwise ? input.back() : 1);
    dy = window.gradient(float_arg(dy_handle, "dy"), geometry, channels);
    // A depthwise convolution with a multiplier is one without, of repeated channels.
    if (kind == Kind::kDepthwise) geometry.channels = channels;
  }

  Geometry geometry;
  Tensor dy;
};

Tensor gradient_of_filter(Kind kind, kestrel_tensor x, kestrel_tensor dy, const Shape& filter,
                          const Window& window) {
  Tensor in = window.channels_last(float_arg(x, "x"), "x");
  const Backward backward(kind, window, in.shape, filter, dy);
  if (in.count() == 0 || backward.dy.count() == 0) return fill(kFloat, filter, 0);
  if (kind == Kind::kDepthwise) in = tile({in.value, {in.count(), 1}}, {1, filter.back()});
  const op::FilterGradient sum{backward.geometry, kind == Kind::kDepthwise};
  return record(kFloat, filter, sum, {in, backward.dy});
}

// Without strides, the gradient is the forward op on dy, with the filter turned half round.
std::optional<Geometry> mirrored(Geometry g) {
  for (Axis* axis : {&g.height, &g.width}) {
    axis->pad = (axis->size - 1) * axis->dilation - axis->pad;
    std::swap(axis->in, axis->out);
    const int64_t reach = int64_t{axis->size - 1} * axis->dilation + axis->in + axis->out;
    if (axis->stride != 1 || axis->pad < 0 || reach > kMaxWindowReach) return std::nullopt;
  }
  return SlidingDepthwise::suits(g, g.channels) ? std::optional(g) : std::nullopt;
}

Tensor depthwise_gradient_of_input(const Backward& backward, const Tensor& filter) {
  const Geometry& g = backward.geometry;
  const Shape shape{g.batch, g.height.in, g.width.in, g.channels};
  if (const auto mirror = mirrored(g)) {
    const Tensor turned =
        slice(filter, {g.height.size - 1, g.width.size - 1, 0, 0}, filter.shape, {-1, -1, 1, 1});
    return record(kFloat, shape, Convolution{ConvolutionKind::kDepthwise, *mirror, g.channels},
                  {backward.dy, turned});
  }
  return record(kFloat, shape, op::DepthwiseInputGradient{g}, {backward.dy, filter});
}

}  // namespace

kestrel_status kestrel_conv2d_backprop_filter(kestrel_tensor x, kestrel_tensor dy,
                                              const int32_t* filter_shape, int32_t rank,
                                              const kestrel_window* window, kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    return gradient_of_filter(Kind::kDense, x, dy, dims_arg(filter_shape, rank, "filter_shape"),
                              {window, 4});
  });
}

kestrel_status kestrel_conv3d_backprop_filter(kestrel_tensor x, kestrel_tensor dy,
                                              const int32_t* filter_shape, int32_t rank,
                                              const kestrel_window* window, kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    return gradient_of_filter(Kind::kDense, x, dy, dims_arg(filter_shape, rank, "filter_shape"),
                              {window, 5});
  });
}

kestrel_status kestrel_depthwise_conv2d_backprop_filter(kestrel_tensor x, kestrel_tensor dy,
                                                        const int32_t* filter_shape, int32_t rank,
                                                        const kestrel_window* window,
                                                        kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    return gradient_of_filter(Kind::kDepthwise, x, dy, dims_arg(filter_shape, rank, "filter_shape"),
                              {window, 4});
  });
}

kestrel_status kestrel_depthwise_conv2d_backprop_input(kestrel_tensor dy, kestrel_tensor filter,
                                                       const int32_t* input_shape, int32_t rank,
                                                       const kestrel_window* window,
                                                       kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    const Window moving(window, 4);
    const Shape given = dims_arg(input_shape, rank, "input_shape");
    const Shape shape = moving.channels_last(given, "input_shape");
    const Tensor& weights = float_arg(filter, "filter");
    const Backward backward(Kind::kDepthwise, moving, shape, weights.shape, dy);
    if (shape.product() == 0 || backward.dy.count() == 0) return fill(kFloat, given, 0);
    Tensor dx = depthwise_gradient_of_input(backward, weights);
    if (const int multiplier = weights.shape.back(); multiplier > 1) {
      dx = matmul({dx.value, {shape.product(), multiplier}}, fill(kFloat, {multiplier, 1}, 1));
    }
    return moving.restore_layout({dx.value, shape});
  });
}
