// Max and average pooling, and their gradients.
#include "kernels/window/pooling.h"

#include <cmath>

#include "graph/record.h"
#include "graph/views.h"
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

  // Records `kernel(geometry, x, out)`, which has the shape of the pooling's result.
  [[nodiscard]] Tensor record(DType dtype,
                              void (*kernel)(const Geometry&, const Tensor&, void*)) const {
    return window.restore_layout(
        defer(dtype, window.output_shape(geometry, geometry.channels), {x},
              [kernel, g = geometry](Inputs in, void* out) { kernel(g, in[0], out); }));
  }

  Window window;
  Tensor x;
  Geometry geometry;
};

void run_max_pool(const Geometry& g, const Tensor& x, void* out) {
  if (x.dtype() == DType::kInt32) return max_pool(g, x.data<int32_t>(), static_cast<int32_t*>(out));
  max_pool(g, x.data<float>(), static_cast<float*>(out));
}

void run_average_pool(const Geometry& g, const Tensor& x, void* out) {
  if (x.dtype() == DType::kFloat32)
    return average_pool(g, x.data<float>(), static_cast<float*>(out));
  average_pool(g, x.data<int32_t>(), static_cast<int32_t*>(out));
}

void run_argmax(const Geometry& g, const Tensor& x, void* out) {
  auto* const winners = static_cast<int32_t*>(out);
  if (x.dtype() == DType::kFloat32)
    return find_winners<float>(g, x.data<float>(), nullptr, winners);
  find_winners<int32_t>(g, x.data<int32_t>(), nullptr, winners);
}

void run_argmax_by_image(const Geometry& g, const Tensor& x, void* out) {
  run_argmax(g, x, out);
  drop_batch_from_winners(g, static_cast<int32_t*>(out));
}

}  // namespace

kestrel_status kestrel_max_pool(kestrel_tensor x, const kestrel_window* window,
                                kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    Pooled pooled(x, window);
    if (pooled.x.dtype() == DType::kFloat32) fold_pad(pooled.x, pooled.geometry, -INFINITY);
    return pooled.record(pooled.x.dtype(), run_max_pool);
  });
}

kestrel_status kestrel_avg_pool(kestrel_tensor x, const kestrel_window* window,
                                kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    const Pooled pooled(x, window);
    return pooled.record(pooled.x.dtype(), run_average_pool);
  });
}

kestrel_status kestrel_max_pool_argmax(kestrel_tensor x, const kestrel_window* window,
                                       bool include_batch, kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    const Pooled pooled(x, window);
    require_rank(pooled.x.shape, "x", 4);
    if (window->layout != KESTREL_CHANNELS_LAST) fail("x must have its channels last.");
    return pooled.record(DType::kInt32, include_batch ? run_argmax : run_argmax_by_image);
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
    return pooled.window.restore_layout(
        defer(DType::kFloat32, pooled.x.shape, {pooled.x, gradient}, [g](Inputs in, void* dx) {
          const auto winners = Buffer::of<int32_t>(in[1].count());
          run_argmax(g, in[0], winners.as());
          credit_inputs(g, winners.as<int32_t>(), in[1].data<float>(), static_cast<float*>(dx));
        }));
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
    return moving.restore_layout(
        defer(DType::kFloat32, shape, {gradient}, [g](Inputs in, void* dx) {
          average_pool_gradient(g, in[0].data<float>(), static_cast<float*>(dx));
        }));
  });
}
