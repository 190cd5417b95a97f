#include "models/tensors/windows.h"

#include <algorithm>

#include "models/tensors/arithmetic.h"
#include "models/tensors/layout.h"

namespace kestrel::models {
namespace {

Tensor lifted(In x, int place) { return reshape(x, lifted(x.shape(), place)); }

// Narrow integers are pooled as int32 unless a kernel takes them, and all else as float32.
Tensor pool(decltype(kestrel_max_pool) op, In x, const Ints& sizes, const Window& window) {
  const kestrel_window moving = window_for(window, sizes);
  const bool stays = op == kestrel_max_pool && is_byte(x.dtype()) && x.rank() <= 4;
  const DType wide = arithmetic_of(x.dtype()) == kInt32 ? kInt32 : kFloat32;
  const Tensor input = lifted(stays ? x : cast(x, wide), 1);
  Call c;
  return lowered(c.give(op(c(input), &moving, c.out)), x.rank());
}

}  // namespace

kestrel_window window_for(const Window& window, const Ints& sizes) {
  const int count = sizes.size();
  if (count < 1 || count > 3) fail("a window has %d axes, but must have 1 to 3.", count);
  kestrel_window moving{.size = {1},
                        .stride = {1},
                        .dilation = {1},
                        .pad_before = {},
                        .pad_after = {},
                        .padding = window.is_same ? KESTREL_PADDING_SAME : KESTREL_PADDING_EXPLICIT,
                        .rounding = KESTREL_ROUNDING_FLOOR,
                        .layout = KESTREL_CHANNELS_LAST};
  for (int i = 0, to = count == 1 ? 1 : 0; i < count; ++i, ++to) {
    moving.size[to] = sizes[i];
    moving.stride[to] = window.strides[i];
    moving.dilation[to] = window.dilations.at_or(i, 1);
    moving.pad_before[to] = window.before.at_or(i, 0);
    moving.pad_after[to] = window.after.at_or(i, 0);
  }
  return moving;
}

Ints lifted(const Ints& shape, int place) {
  return shape.size() == 3 ? shape.part(0, place) + Ints{1} + shape.part(place) : shape;
}

Tensor lowered(In y, int rank) { return rank == 3 ? squeeze(y, {1}) : y; }

Tensor convolve(In x, In filter, const Window& window, int groups) {
  const kestrel_window moving = window_for(window, filter.shape().part(0, -2));
  return in_float(x, [&](In input) {
    Call c;
    return lowered(c.give(kestrel_grouped_conv(c(lifted(input, 1)), c(lifted(as_float(filter), 0)),
                                               groups, &moving, c.out)),
                   x.rank());
  });
}

Tensor spread(In x, In filter, const Window& window, int groups, const Ints& shape) {
  const kestrel_window moving = window_for(window, filter.shape().part(0, -2));
  const Ints whole = lifted(shape, 1);
  Call c;
  if (groups > 1 && filter.size(-2) == 1 && whole.size() == 4) {
    const Ints planes = lifted(filter.shape(), 0).part(0, 2);
    const Tensor own = reshape(filter, planes + Ints{groups, quotient(filter.size(-1), groups)});
    return lowered(c.give(kestrel_depthwise_conv2d_backprop_input(
                       c(lifted(x, 1)), c(own), whole.begin(), whole.size(), &moving, c.out)),
                   x.rank());
  }
  return lowered(
      c.give(kestrel_grouped_conv_backprop_input(c(lifted(x, 1)), c(lifted(filter, 0)), groups,
                                                 whole.begin(), whole.size(), &moving, c.out)),
      x.rank());
}

Tensor spread_at(In x, In filter, const Window& window, int groups, const Ints& sizes) {
  Window inner{window.strides, window.dilations};
  Ints shape{x.size(0)};
  Ints zeros{0, 0};
  for (int i = 0; i < sizes.size(); ++i) {
    const int full = window.strides[i] * (x.size(i + 1) - 1) +
                     extent_of(filter.size(i), window.dilations.at_or(i, 1));
    const int after = full - window.before[i] - sizes[i];
    inner.before.push_back(std::max(window.before[i], 0));
    inner.after.push_back(std::max(after, 0));
    zeros.push_back(std::max(-window.before[i], 0));
    // The forward op drops less than a stride at its end anyway.
    zeros.push_back(after > -window.strides[i] ? 0 : -after);
    shape.push_back(sizes[i] - zeros[-2] - zeros[-1]);
  }
  shape.push_back(filter.size(-2) * groups);
  return pad(spread(x, filter, inner, groups, shape), zeros + Ints{0, 0});
}

Tensor max_pool(In x, const Ints& sizes, const Window& window) {
  return cast(pool(kestrel_max_pool, x, sizes, window), x.dtype());
}

Tensor average_pool(In x, const Ints& sizes, const Window& window) {
  return cast(pool(kestrel_avg_pool, x, sizes, window), x.dtype());
}

Tensor max_pool_indices(In x, const Ints& sizes, const Window& window) {
  const auto find = [](kestrel_tensor input, const kestrel_window* moving, kestrel_tensor* out) {
    return kestrel_max_pool_argmax(input, moving, true, out);
  };
  return pool(find, x, sizes, window);
}

Tensor resize_images(In x, int height, int width, bool is_bilinear, bool aligns_corners,
                     bool is_centred) {
  const bool stays = is_bilinear ? is_byte(x.dtype()) : x.dtype() == kInt32;
  const Tensor input = stays ? x : as_float(x);
  const kestrel_interpolation how =
      is_bilinear ? KESTREL_INTERPOLATION_BILINEAR : KESTREL_INTERPOLATION_NEAREST;
  Call c;
  return cast(
      c.give(kestrel_resize(c(input), height, width, how, aligns_corners, is_centred, c.out)),
      x.dtype());
}

}  // namespace kestrel::models
