#include "ops/window.h"

#include "graph/record/record.h"
#include "ops/abi.h"

namespace kestrel {
namespace {

// (room / stride + 1), rounded. As in TensorFlow, a window that is too large by less than two
// strides gives an empty output and not a negative size.
int64_t count_outputs(int64_t room, int64_t stride, kestrel_rounding rounding) {
  const int64_t halves = rounding == KESTREL_ROUNDING_CEIL      ? 2 * stride - 1
                         : rounding == KESTREL_ROUNDING_NEAREST ? stride
                                                                : 0;
  return (2 * (room + stride) + halves) / (2 * stride);
}

}  // namespace

Window::Window(const kestrel_window* window, int rank)
    : window_(pointer_arg(window, "window")), rank_(rank) {
  if (window_.padding != KESTREL_PADDING_EXPLICIT && window_.padding != KESTREL_PADDING_SAME) {
    fail("%d is not a kind of padding.", window_.padding);
  }
  if (window_.rounding < KESTREL_ROUNDING_FLOOR || window_.rounding > KESTREL_ROUNDING_CEIL) {
    fail("%d is not a kind of rounding.", window_.rounding);
  }
  if (window_.layout != KESTREL_CHANNELS_LAST && window_.layout != KESTREL_CHANNELS_FIRST) {
    fail("%d is not a layout.", window_.layout);
  }
}

Dims Window::to_channels_last() const {
  return rank_ == 4 ? Dims{0, 2, 3, 1} : Dims{0, 2, 3, 4, 1};
}

Shape Window::channels_last(const Shape& shape, const char* name) const {
  require_rank(shape, name, rank_);
  return window_.layout == KESTREL_CHANNELS_LAST ? shape : shape.permuted(to_channels_last());
}

Tensor Window::channels_last(const Tensor& x, const char* name) const {
  require_rank(x.shape, name, rank_);
  return window_.layout == KESTREL_CHANNELS_LAST ? x : transpose(x, to_channels_last());
}

Tensor Window::restore_layout(const Tensor& result) const {
  if (window_.layout == KESTREL_CHANNELS_LAST) return result;
  return transpose(result, inverse(to_channels_last()));
}

Axis Window::axis(int index, int in, int size) const {
  const int stride = window_.stride[index];
  const int dilation = window_.dilation[index];
  if (size < 1) fail("the window's size is %d, but must be at least 1.", size);
  if (stride < 1) fail("a stride is %d, but must be at least 1.", stride);
  if (dilation < 1) fail("a dilation is %d, but must be at least 1.", dilation);

  const int64_t extent = int64_t{size - 1} * dilation + 1;
  const auto check_reach = [](int64_t reach) {
    if (reach > kMaxWindowReach) {
      fail_limit("the windows and their pads span more than the limit of %d positions.",
                 kMaxWindowReach);
    }
  };
  check_reach(extent);
  int64_t out = ceil_div(in, stride);
  int64_t pad = std::max<int64_t>(0, (out - 1) * stride + extent - in) / 2;
  if (window_.padding == KESTREL_PADDING_EXPLICIT) {
    const int before = window_.pad_before[index];
    const int after = window_.pad_after[index];
    if (before < 0 || after < 0) fail("the pads %d and %d must not be negative.", before, after);
    pad = before;
    const int64_t room = pad + in + after - extent;
    // In three dimensions, TF.js gives an empty output however much too large the window is.
    out = room < 0 && rank_ == 5 ? 0 : count_outputs(room, stride, window_.rounding);
    if (out < 0) {
      fail("a window that spans %d does not fit an input of %d with pads of %d and %d.",
           static_cast<int>(extent), in, before, after);
    }
  }
  check_reach(std::max(pad + in, (out - 1) * stride + extent));
  return {.in = in,
          .out = static_cast<int>(out),
          .size = size,
          .stride = out > 1 ? stride : 1,
          .dilation = size > 1 ? dilation : 1,
          .pad = static_cast<int>(pad)};
}

Geometry Window::over(const Shape& input, const Dims& size) const {
  checked_count(input, DType::kFloat32);
  const auto along = [&](int index) { return axis(index, input[index + 1], size[index]); };
  return {input[0], input.back(), rank_ == 5 ? along(0) : Axis{}, along(rank_ - 4),
          along(rank_ - 3)};
}

Geometry Window::over(const Shape& input) const { return over(input, Dims(window_.size)); }

Shape Window::output_shape(const Geometry& geometry, int channels) const {
  Shape shape{geometry.batch};
  if (rank_ == 5) shape.push_back(geometry.depth.out);
  for (const int size : {geometry.height.out, geometry.width.out, channels}) shape.push_back(size);
  return shape;
}

Tensor Window::gradient(const Tensor& dy, const Geometry& geometry, int channels) const {
  Tensor result = channels_last(dy, "dy");
  Shape expected = output_shape(geometry, channels);
  if (result.shape != expected) {
    if (window_.layout == KESTREL_CHANNELS_FIRST) {
      expected = expected.permuted(inverse(to_channels_last()));
    }
    fail("dy is %s, but the forward op with this input and window gives %s.", text(dy.shape).data(),
         text(expected).data());
  }
  return result;
}

void require_filter(const Shape& filter, const Shape& input) {
  require_rank(filter, "filter", input.size());
  if (filter[filter.size() - 2] != input.back()) {
    fail("the input has %d channels, but the filter %s is for %d.", input.back(),
         text(filter).data(), filter[filter.size() - 2]);
  }
}

}  // namespace kestrel
