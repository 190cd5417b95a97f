// Windows of one to three spatial axes, on channels-last tensors.
#pragma once

#include "models/tensors/tensor.h"

namespace kestrel::models {

// Each list has an entry for each spatial axis. Absent pads are 0, and absent dilations 1.
struct Window {
  Ints strides;
  Ints dilations{};
  Ints before{};
  Ints after{};
  bool is_same = false;  // TensorFlow's padding, in the place of those two
};

// How far a window reaches, from its first tap to past its last.
constexpr int extent_of(int size, int dilation) { return (size - 1) * dilation + 1; }

// For a call of the C ABI, which takes two or three spatial axes.
kestrel_window window_for(const Window& window, const Ints& sizes);
// Gives a shape with one spatial axis a second, at `place`.
Ints lifted(const Ints& shape, int place);
// Undoes that for the result of an input of `rank`.
Tensor lowered(In y, int rank);

// `filter` is [...window, input channels / groups, output channels].
Tensor convolve(In x, In filter, const Window& window, int groups);

// The transposed convolution. `filter` is [...window, output channels / groups, input channels].
Tensor spread(In x, In filter, const Window& window, int groups, const Ints& shape);
// The same for a result of the spatial `sizes`, which starts `window.before` into the full one.
// Either may reach beyond that, where there are zeros.
Tensor spread_at(In x, In filter, const Window& window, int groups, const Ints& sizes);

Tensor max_pool(In x, const Ints& sizes, const Window& window);
// Padding is not counted.
Tensor average_pool(In x, const Ints& sizes, const Window& window);
// The int32 index of each first maximum into the whole of `x`.
Tensor max_pool_indices(In x, const Ints& sizes, const Window& window);

// As TensorFlow resizes images.
Tensor resize_images(In x, int height, int width, bool is_bilinear, bool aligns_corners,
                     bool is_centred);

}  // namespace kestrel::models
