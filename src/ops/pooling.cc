// Max and average pooling, and their gradients.
#include "kernels/window/pooling.h"

#include "graph/record/record.h"
#include "kernels/window/winners.h"
#include "ops/abi.h"
#include "ops/window.h"

using namespace kestrel;

namespace {

int pooling_rank(const Shape& shape, const char* name) {
  if (shape.size() != 4 && shape.size() != 5) {
    fail("%s has the shape %s, but must have rank 4 or 5.", name, text(shape).data());
  }
  return shape.size();
}

// The checked input of a pooling.
struct Pooled {
  Pooled(const Tensor& input, const kestrel_window* attributes)
      : window(attributes, pooling_rank(input.shape, "x")),
        x(window.channels_last(input, "x")),
        geometry(window.over(x.shape)) {}
  Pooled(kestrel_tensor handle, const kestrel_window* attributes)
      : Pooled(tensor_arg(handle, "x", {DType::kFloat32, DType::kInt32}), attributes) {}

  // Records an op that has the shape of the pooling's result.
  [[nodiscard]] Tensor record(DType dtype, Op op) const {
    const Shape shape = window.output_shape(geometry, geometry.channels);
    return window.restore_layout(kestrel::record(dtype, shape, std::move(op), {x}));
  }
  [[nodiscard]] Tensor record(PoolingKind kind) const {
    return record(x.dtype(), Pooling{kind, geometry});
  }

  Window window;
  Tensor x;
  Geometry geometry;
};

}  // namespace

kestrel_status kestrel_max_pool(kestrel_tensor x, const kestrel_window* window,
                                kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    const Tensor& input = tensor_arg(x, "x");
    const bool is_image = is_byte(input.dtype()) && input.rank() == 4;
    return (is_image ? Pooled(input, window) : Pooled(x, window)).record(PoolingKind::kMaximum);
  });
}

kestrel_status kestrel_avg_pool(kestrel_tensor x, const kestrel_window* window,
                                kestrel_tensor* out) {
  return produce(__func__, out, [&] { return Pooled(x, window).record(PoolingKind::kMean); });
}

kestrel_status kestrel_max_pool_argmax(kestrel_tensor x, const kestrel_window* window,
                                       bool include_batch, kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    const Pooled pooled(x, window);
    require_rank(pooled.x.shape, "x", 4);
    if (window->layout != KESTREL_CHANNELS_LAST) fail("x must have its channels last.");
    return pooled.record(DType::kInt32, op::Winners{pooled.geometry, include_batch});
  });
}

kestrel_status kestrel_max_pool_backprop(kestrel_tensor x, kestrel_tensor dy,
                                         const kestrel_window* window, kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    const Pooled pooled(x, window);
    const Geometry& g = pooled.geometry;
    const Tensor gradient = pooled.window.gradient(float_arg(dy, "dy"), g, g.channels);
    if (gradient.count() == 0) {
      return pooled.window.restore_layout(fill(DType::kFloat32, pooled.x.shape, 0));
    }
    const op::ToWinners spread{g, WinnerGradient::kOfPoolingInput};
    return pooled.window.restore_layout(
        record(DType::kFloat32, pooled.x.shape, spread, {gradient, pooled.x}));
  });
}

kestrel_status kestrel_avg_pool_backprop(kestrel_tensor dy, const int32_t* input_shape,
                                         int32_t rank, const kestrel_window* window,
                                         kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    const Shape given = dims_arg(input_shape, rank, "input_shape");
    const Window moving(window, pooling_rank(given, "the input"));
    const Shape shape = moving.channels_last(given, "the input");
    const Geometry g = moving.over(shape);
    const Tensor gradient = moving.gradient(float_arg(dy, "dy"), g, g.channels);
    if (gradient.count() == 0) return fill(DType::kFloat32, given, 0);
    const op::MeanPoolGradient spread{g};
    return moving.restore_layout(record(DType::kFloat32, shape, spread, {gradient}));
  });
}
