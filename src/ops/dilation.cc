// Greyscale dilation and its gradients.
#include "graph/record/record.h"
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

  [[nodiscard]] Tensor gradient(kestrel_tensor dy_handle, WinnerGradient of) const {
    const Shape& shape = of == WinnerGradient::kOfDilationFilter ? filter.shape : x.shape;
    const Tensor dy = window.gradient(float_arg(dy_handle, "dy"), geometry, geometry.channels);
    if (dy.count() == 0) return fill(DType::kFloat32, shape, 0);
    return record(DType::kFloat32, shape, op::ToWinners{geometry, of}, {dy, x, filter});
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
    const Dilation dilation(x, filter, window);
    const Geometry& g = dilation.geometry;
    const Shape shape = dilation.window.output_shape(g, g.channels);
    return dilation.window.restore_layout(
        record(dilation.x.dtype(), shape, op::Dilation{g}, {dilation.x, dilation.filter}));
  });
}

kestrel_status kestrel_dilation2d_backprop_input(kestrel_tensor x, kestrel_tensor filter,
                                                 kestrel_tensor dy, const kestrel_window* window,
                                                 kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    const Dilation dilation(x, filter, window);
    return dilation.window.restore_layout(dilation.gradient(dy, WinnerGradient::kOfDilationInput));
  });
}

kestrel_status kestrel_dilation2d_backprop_filter(kestrel_tensor x, kestrel_tensor filter,
                                                  kestrel_tensor dy, const kestrel_window* window,
                                                  kestrel_tensor* out) {
  return produce(__func__, out, [&] {
    const Dilation dilation(x, filter, window);
    return dilation.gradient(dy, WinnerGradient::kOfDilationFilter);
  });
}
