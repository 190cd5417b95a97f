#include "support/windows.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace kestrel::test {
namespace {

int extent(const kestrel_window& window, int axis) {
  return (window.size[axis] - 1) * window.dilation[axis] + 1;
}

int outputs(const Windowed& w, int axis) {
  const kestrel_window& window = w.window;
  const double in = w.input[axis + 1];
  if (window.padding == KESTREL_PADDING_SAME) return std::ceil(in / window.stride[axis]);
  const double room = in + window.pad_before[axis] + window.pad_after[axis] - extent(window, axis);
  if (room < 0 && w.axes() == 3) return 0;
  const double exact = room / window.stride[axis] + 1;
  if (window.rounding == KESTREL_ROUNDING_CEIL) return std::ceil(exact);
  return window.rounding == KESTREL_ROUNDING_NEAREST ? std::round(exact) : std::floor(exact);
}

int leading_pad(const Windowed& w, int axis) {
  if (w.window.padding == KESTREL_PADDING_EXPLICIT) return w.window.pad_before[axis];
  const int covered = (outputs(w, axis) - 1) * w.window.stride[axis] + extent(w.window, axis);
  return std::max(0, covered - w.input[axis + 1]) / 2;
}

}  // namespace

kestrel_window same_window(int size, int stride, int dilation) {
  kestrel_window window{};
  std::ranges::fill(window.size, size);
  std::ranges::fill(window.stride, stride);
  std::ranges::fill(window.dilation, dilation);
  window.padding = KESTREL_PADDING_SAME;
  return window;
}

kestrel_window padded_window(int size, int stride, int pad) {
  kestrel_window window = same_window(size, stride);
  std::ranges::fill(window.pad_before, pad);
  std::ranges::fill(window.pad_after, pad);
  window.padding = KESTREL_PADDING_EXPLICIT;
  return window;
}

Sizes Windowed::output(int channels) const {
  Sizes shape = input;
  for (int axis = 0; axis < axes(); ++axis) shape[axis + 1] = outputs(*this, axis);
  shape.back() = channels;
  return shape;
}

Sizes Windowed::filter(const Sizes& rest) const {
  Sizes shape(window.size, window.size + axes());
  shape.insert(shape.end(), rest.begin(), rest.end());
  return shape;
}

void Windowed::for_each_tap(const std::function<void(int, int, int)>& visit) const {
  const Sizes out = output(1);
  std::array<int, 3> pads{};
  std::array<int, 3> corner{};
  for (int axis = 0; axis < axes(); ++axis) pads[axis] = leading_pad(*this, axis);
  const auto walk = [&](const auto& self, int axis, int pixel, int in_pixel, int tap) -> void {
    if (axis == axes()) return visit(pixel, in_pixel, tap);
    const int in = input[axis + 1];
    for (int k = 0; k < window.size[axis]; ++k) {
      const int at = corner[axis] + k * window.dilation[axis];
      if (at < 0 || at >= in) continue;
      self(self, axis + 1, pixel, in_pixel * in + at, tap * window.size[axis] + k);
    }
  };
  for (int pixel = 0, pixels = Array(out, 0).count(); pixel < pixels; ++pixel) {
    int image = pixel;
    for (int axis = axes() - 1; axis >= 0; image /= out[axis-- + 1]) {
      corner[axis] = image % out[axis + 1] * window.stride[axis] - pads[axis];
    }
    walk(walk, 0, pixel, image, 0);
  }
}

Owned Windowed::upload(const Array& array) const {
  if (window.layout == KESTREL_CHANNELS_LAST) return Owned(array);
  return Owned(transposed(array, axes() == 2 ? Sizes{0, 3, 1, 2} : Sizes{0, 4, 1, 2, 3}));
}

Array Windowed::read(const Owned& tensor) const {
  if (window.layout == KESTREL_CHANNELS_LAST) return tensor.read();
  return transposed(tensor.read(), axes() == 2 ? Sizes{0, 2, 3, 1} : Sizes{0, 2, 3, 4, 1});
}

Sizes Windowed::input_in_layout() const {
  Sizes shape = input;
  if (window.layout == KESTREL_CHANNELS_FIRST) {
    std::rotate(shape.begin() + 1, shape.end() - 1, shape.end());
  }
  return shape;
}

std::ostream& operator<<(std::ostream& stream, const Windowed& w) {
  const auto list = [&](const int32_t* values) {
    return testing::PrintToString(Sizes(values, values + w.axes()));
  };
  const kestrel_window& window = w.window;
  return stream << "input " << testing::PrintToString(w.input) << " size " << list(window.size)
                << " stride " << list(window.stride) << " dilation " << list(window.dilation)
                << " pads " << list(window.pad_before) << list(window.pad_after) << " padding "
                << window.padding << " rounding " << window.rounding << " layout " << window.layout;
}

Windowed random_windowed(Random& random, int axes, int channels, int widest) {
  Windowed w{{random.one_in(40) ? 0 : random.between(1, 3)}, {}};
  kestrel_window& window = w.window;
  window.padding = random.one_in(3) ? KESTREL_PADDING_SAME : KESTREL_PADDING_EXPLICIT;
  window.rounding = random.between(KESTREL_ROUNDING_FLOOR, KESTREL_ROUNDING_CEIL);
  window.layout = random.one_in(6) ? KESTREL_CHANNELS_FIRST : KESTREL_CHANNELS_LAST;
  for (int axis = 0; axis < axes; ++axis) {
    const int longest = axis == axes - 1 ? widest : axes == 2 ? 9 : 5;
    const int in = random.one_in(80) ? 0 : random.between(1, longest);
    w.input.push_back(in);
    window.size[axis] = axes == 2 ? random.pick({1, 2, 3, 3, 4, 5, 7}) : random.between(1, 3);
    window.stride[axis] = random.pick({1, 1, 1, 2, 2, 3, 5});
    window.dilation[axis] = random.pick({1, 1, 1, 2, 3});
    window.pad_before[axis] = random.pick({0, 0, 1, 1, 2, 5});
    const int missing = extent(window, axis) - 1 - in - window.pad_before[axis];
    window.pad_after[axis] = std::max(0, missing + (missing >= 0 ? random.between(0, 2) : 0)) +
                             random.pick({0, 0, 1, 1, 2, 5});
  }
  w.input.push_back(channels);
  return w;
}

}  // namespace kestrel::test
