// Windows worked out from their definition, sharing nothing with the engine's geometry.
#pragma once

#include <functional>
#include <ostream>

#include "support/arrays.h"

namespace kestrel::test {

// Square, with SAME padding and channels last.
kestrel_window same_window(int size, int stride = 1, int dilation = 1);
// Square, with `pad` on every side.
kestrel_window padded_window(int size, int stride, int pad);

// A window over an input. Shapes and arrays are channels-last, whatever the window's layout.
struct Windowed {
  Sizes input;
  kestrel_window window;

  [[nodiscard]] int axes() const { return static_cast<int>(input.size()) - 2; }
  [[nodiscard]] int channels() const { return input.back(); }
  [[nodiscard]] Sizes output(int channels) const;
  // The window's size, and then `rest`.
  [[nodiscard]] Sizes filter(const Sizes& rest) const;

  // Visits, in order, each tap of each window that is inside the input. Pixels are numbered
  // through the whole batch.
  void for_each_tap(const std::function<void(int out_pixel, int in_pixel, int tap)>& visit) const;

  // These convert to and from the window's layout.
  [[nodiscard]] Owned upload(const Array& array) const;
  [[nodiscard]] Array read(const Owned& tensor) const;
  [[nodiscard]] Sizes input_in_layout() const;
};

std::ostream& operator<<(std::ostream& stream, const Windowed& windowed);

// Any size, stride, dilation, padding, rounding and layout. Some windows lie wholly in the padding,
// and some results are empty.
Windowed random_windowed(Random& random, int axes, int channels, int widest = 20);

}  // namespace kestrel::test
