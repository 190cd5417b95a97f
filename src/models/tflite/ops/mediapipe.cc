// MediaPipe's custom ops. Their options are int32 that start with the padding, and the strides
// along width and height.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "models/tflite/ops/ops.h"

namespace kestrel::models::tflite {
namespace {

constexpr int kSame = 1;

Ints options_of(const Node& n, int count) {
  if (std::ssize(n.custom_options) < 4 * count) fail("it is damaged: a custom op has no options.");
  Ints options = Ints::filled(count, 0);
  std::memcpy(options.begin(), n.custom_options.data(), 4 * count);
  if (options[0] != kSame && options[0] != 2)
    n.lack("the padding number " + std::to_string(options[0]));
  return options;
}

Work define_transposed(Node& n) {
  n.prepare(1, [](In w) { return move_axis(w, 0, 2); });
  return [options = options_of(n, 3)](In x, In filter, In bias) {
    Window window{{options[2], options[1]}};
    Ints sizes;
    for (int i = 0; i < 2; ++i) {
      const int stride = window.strides[i];
      const int last = x.size(i + 1) - 1;
      const int total =
          options[0] == kSame
              ? std::max(filter.size(i) - (last - quotient(last, stride) * stride) - 1, 0)
              : 0;
      window.before.push_back(total / 2);
      sizes.push_back(stride * last + filter.size(i) - total);
    }
    return spread_at(x, filter, window, 1, sizes) + bias;
  };
}

// The height and width of windows that lie side by side, as all of MediaPipe's do.
Ints block_of(const Node& n) {
  constexpr int kLargest = 16;
  const Ints options = options_of(n, 6);
  if (options.part(1, 3) != options.part(3, 5) || options[5] != 0 ||
      std::min(options[3], options[4]) < 1 || std::max(options[3], options[4]) > kLargest) {
    n.lack("an activation, or windows that overlap or are large");
  }
  return {options[4], options[3], options[0]};
}

// The index of a maximum is its place within its window, as a float.
Work define_pool(Node& n) {
  return [block = block_of(n)](In input) {
    Ints pads{0, 0};
    Ints counts;
    for (int i = 0; i < 2; ++i) {
      counts.push_back((input.size(i + 1) + (block[2] == kSame ? block[i] - 1 : 0)) / block[i]);
      const int total = std::max(counts[i] * block[i] - input.size(i + 1), 0);
      pads = pads + Ints{total / 2, total - total / 2};
    }
    const Tensor x = pad(input, pads + Ints{0, 0}, -INFINITY);
    const Tensor y = max_pool(x, block.part(0, 2), {block.part(0, 2)});
    Tensor indices = scalar(0);
    // XNNPACK goes column by column, and takes the first.
    for (int tap = block[0] * block[1] - 1; tap >= 0; --tap) {
      const int row = tap % block[0];
      const int column = tap / block[0];
      const Tensor taken = slice(x, {0, row, column, 0}, y.shape(), {1, block[0], block[1], 1});
      indices = select(equal(taken, y), row * block[1] + column, indices);
    }
    return Tensors{y, indices};
  };
}

Work define_unpool(Node& n) {
  return [block = block_of(n)](In x, In indices) {
    const Tensor taps =
        reshape(as_float(counting(block[0] * block[1])), {block[0], 1, block[1], 1});
    const Tensor y = select(equal(unsqueeze(unary(KESTREL_UNARY_FLOOR, indices), {2, 4}), taps),
                            unsqueeze(x, {2, 4}), 0);
    return reshape(y, {x.size(0), x.size(1) * block[0], x.size(2) * block[1], x.size(3)});
  };
}

constexpr Op kOps[] = {
    {"custom Convolution2DTransposeBias", 3, define_transposed},
    {"custom MaxPoolingWithArgmax2D", 1, define_pool},
    {"custom MaxUnpooling2D", 2, define_unpool},
};

}  // namespace

const Ops kMediaPipeOps = kOps;

}  // namespace kestrel::models::tflite
