#include "support/convolutions.h"

namespace kestrel::test {

Convolved::Convolved(Random& random, const Windowed& windowed, Connection connection, int depth)
    : w(windowed),
      depthwise(connection == Connection::kDepthwise),
      x(random.array(w.input)),
      filter(random.array(w.filter({w.channels(), depth}))),
      dy(random.array(w.output(depthwise ? w.channels() * depth : depth))) {}

// Calls visit(index in the result, index in x, index in the filter).
template <class Visit>
void Convolved::for_each_product(const Visit& visit) const {
  const int channels = w.channels();
  const int depth = filter.shape.back();
  w.for_each_tap([&](int out_pixel, int in_pixel, int tap) {
    for (int c = 0; c < channels; ++c) {
      const int first = (depthwise ? out_pixel * channels + c : out_pixel) * depth;
      for (int k = 0; k < depth; ++k) {
        visit(first + k, in_pixel * channels + c, (tap * channels + c) * depth + k);
      }
    }
  });
}

Array Convolved::expected_result() const {
  Array sums(dy.shape, 0);
  for_each_product([&](int out, int in, int weight) { sums[out] += x[in] * filter[weight]; });
  return sums;
}

Array Convolved::expected_input_gradient() const {
  Array sums(x.shape, 0);
  for_each_product([&](int out, int in, int weight) { sums[in] += dy[out] * filter[weight]; });
  return sums;
}

Array Convolved::expected_filter_gradient() const {
  Array sums(filter.shape, 0);
  for_each_product([&](int out, int in, int weight) { sums[weight] += x[in] * dy[out]; });
  return sums;
}

Owned Convolved::result() const {
  const auto op = depthwise       ? kestrel_depthwise_conv2d
                  : w.axes() == 2 ? kestrel_conv2d
                                  : kestrel_conv3d;
  return Owned::from(op, w.upload(x), Owned(filter), &w.window);
}

Owned Convolved::input_gradient() const {
  const auto op = depthwise       ? kestrel_depthwise_conv2d_backprop_input
                  : w.axes() == 2 ? kestrel_conv2d_backprop_input
                                  : kestrel_conv3d_backprop_input;
  return Owned::from(op, w.upload(dy), Owned(filter), w.input_in_layout().data(), w.axes() + 2,
                     &w.window);
}

Owned Convolved::filter_gradient() const {
  const auto op = depthwise       ? kestrel_depthwise_conv2d_backprop_filter
                  : w.axes() == 2 ? kestrel_conv2d_backprop_filter
                                  : kestrel_conv3d_backprop_filter;
  return Owned::from(op, w.upload(x), w.upload(dy), filter.shape.data(), w.axes() + 2, &w.window);
}

std::ostream& operator<<(std::ostream& stream, const Convolved& convolved) {
  return stream << convolved.w << " filter " << testing::PrintToString(convolved.filter.shape);
}

}  // namespace kestrel::test
