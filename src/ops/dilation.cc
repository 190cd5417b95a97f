// Greyscale dilation and its gradients.
#include "graph/record.h"
#include "graph/views.h"
#include "kernels/window/pooling.h"
#include "kernels/window/winners.h"
#include "ops/abi.h"
#include "ops/window.h"

using namespace kestrel;

namespace {

// The checked inputs of a dilation.
struct Dilation {
  Dilation(kestrel_tensor x_handle, kestrel_tensor filter_handle, const kestrel_window* attributes)
      : window(attributes, 4),
        x(window.channels_last(tensor_arg(x_handle, "x", {DType::kFloat32, DType::kInt32}), "x")),
        filter(tensor_arg(filter_handle, "filter")) {
    require_same_dtype(filter, "filter", x, "x");
    require_rank(filter.shape, "filter", 3);
    if (filter.shape.back() != x.shape.back()) {
      fail("x has %d channels, but filter %s has %d.", x.shape.back(), text(filter.shape).data(),
           filter.shape.back());
    }
    geometry = window.over(x.shape, filter.shape);
  }

  // The gradient of `shape` that `credit` makes of the winning taps.
  [[nodiscard]] Tensor gradient(kestrel_tensor dy_handle, const Shape& shape,
                                decltype(&credit_inputs) credit) const {
    const Tensor dy = window.gradient(float_arg(dy_handle, "dy"), geometry, geometry.channels);
    if (dy.count() == 0) return fill(DType::kFloat32, shape, 0);
    return defer(DType::kFloat32, shape, {x, filter, dy},
                 [credit, g = geometry](Inputs in, void* out) {
                   const auto scratch = Buffer::of<int32_t>(in[2].count());
                   auto* const winners = scratch.as<int32_t>();
                   if (in[0].dtype() == DType::kFloat32) {
                     find_winners(g, in[0].data<float>(), in[1].data<float>(), winners);
                   } else {
                     find_winners(g, in[0].data<int32_t>(), in[1].data<int32_t>(), winners);
                   }
                   credit(g, winners, in[2].data<float>(), static_cast<float*>(out));
                 });
  }

  Window window;
  Tensor x;
  Tensor filter;
  Geometry geometry;
};

}  // namespace

kestrel_status kestrel_dilation2d(kestrel_tensor x, kestrel_tensor filter,
                                  const kestrel_window* window, kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    const Dilation op(x, filter, window);
    const Geometry& g = op.geometry;
    const Shape shape = op.window.output_shape(g, g.channels);
    return op.window.restore_layout(
        defer(op.x.dtype(), shape, {op.x, op.filter}, [g](Inputs in, void* result) {
          if (in[0].dtype() == DType::kFloat32) {
            dilate(g, in[0].data<float>(), in[1].data<float>(), static_cast<float*>(result));
          } else {
            dilate(g, in[0].data<int32_t>(), in[1].data<int32_t>(), static_cast<int32_t*>(result));
          }
        }));
  });
}

kestrel_status kestrel_dilation2d_backprop_input(kestrel_tensor x, kestrel_tensor filter,
                                                 kestrel_tensor dy, const kestrel_window* window,
                                                 kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    const Dilation op(x, filter, window);
    return op.window.restore_layout(op.gradient(dy, op.x.shape, credit_inputs));
  });
}

kestrel_status kestrel_dilation2d_backprop_filter(kestrel_tensor x, kestrel_tensor filter,
                                                  kestrel_tensor dy, const kestrel_window* window,
                                                  kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    const Dilation op(x, filter, window);
    return op.gradient(dy, op.filter.shape, credit_filter);
  });
}
