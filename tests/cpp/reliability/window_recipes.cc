// Recipes for products and windowed ops, with their gradients and the graphs that fuse around them.
#include <algorithm>

#include "reliability/recipes.h"

namespace kestrel::test {
namespace {

constexpr kestrel_window kSame{.size = {},
                               .stride = {1, 1, 1},
                               .dilation = {1, 1, 1},
                               .pad_before = {},
                               .pad_after = {},
                               .padding = KESTREL_PADDING_SAME,
                               .rounding = KESTREL_ROUNDING_FLOOR,
                               .layout = KESTREL_CHANNELS_LAST};

// An input, and a window that moves over it.
struct Scene {
  Scene(Session& s, int axes, DTypes dtypes) : channels(some_size(s, 20)) {
    Sizes image;
    for (int axis = 0; axis < axes; ++axis) {
      image.push_back(some_size(s, axes == 2 ? 36 : 9));
      taps.push_back(window.size[axis] = s.dice.pick({1, 2, 3, 3, 4, 5}));
      window.stride[axis] = s.dice.pick({1, 1, 1, 2, 2, 3});
      window.dilation[axis] = s.dice.pick({1, 1, 1, 2, 3});
      window.pad_before[axis] = s.dice.between(0, 4);
      const int spare = image.back() + window.pad_before[axis];
      window.pad_after[axis] =
          std::max(s.dice.between(0, 3), (taps.back() - 1) * window.dilation[axis] + 1 - spare);
    }
    window.padding = s.dice.between(0, KESTREL_PADDING_SAME);
    window.rounding = s.dice.between(0, KESTREL_ROUNDING_CEIL);
    window.layout = s.dice.one_in(5) ? KESTREL_CHANNELS_FIRST : KESTREL_CHANNELS_LAST;
    const Sizes pixels =
        window.layout == KESTREL_CHANNELS_LAST ? image + Sizes{channels} : Sizes{channels} + image;
    const kestrel_dtype dtype = s.dice.pick(dtypes);
    x = tensor(s, dtype, Sizes{some_size(s, 2)} + pixels);
    if (s.hostile() && s.dice.one_in(6)) stretch(s, s.dice.between(0, axes - 1));
  }

  // Few outputs, far apart. The gradients see such a window only if the forward op had it too.
  void stretch(Session& s, int axis) {
    const int far = (1 << s.dice.between(8, 28)) - s.dice.between(0, 1);
    if (s.dice.flip()) window.dilation[axis] = far / 4;
    window.stride[axis] = far;
    window.pad_before[axis] = s.dice.pick({0, 1, far});
    window.pad_after[axis] = far;
  }

  int channels;
  Sizes taps;
  kestrel_window window = kSame;
  Operand x;
};

// Adds the ops that fold into a product's epilogue, in any order.
Operand with_epilogue(Session& s, Operand y) {
  for (int length = s.dice.between(0, 4); length > 0; --length) {
    const Sizes shape =
        s.dice.pick({y.shape, Sizes{y.shape.back()}, Sizes{y.shape.back()}, Sizes{}});
    const int op = s.dice.pick<int>({KESTREL_BINARY_ADD, KESTREL_BINARY_ADD, KESTREL_BINARY_SUB,
                                     KESTREL_BINARY_MUL, KESTREL_BINARY_MINIMUM,
                                     KESTREL_BINARY_MAXIMUM, KESTREL_BINARY_PRELU});
    y = s.dice.one_in(4)
            ? s.op(ABI(unary), {Code{s.dice.between(KESTREL_UNARY_RELU, KESTREL_UNARY_RELU6)}, y})
            : s.op(ABI(binary), {Code{op}, y, tensor(s, kFloat, shape)});
  }
  return y;
}

Operand matmul(Session& s) {
  const kestrel_dtype dtype = s.dice.one_in(6) ? kInt : kFloat;
  const Sizes batch(s.dice.between(0, 2), some_size(s, 3));
  const int depth = some_size(s, 90);
  const auto matrices = [&](bool depth_first) {
    const int size = some_size(s, 90);
    return tensor(s, dtype,
                  narrowed(s, batch) + (depth_first ? Sizes{depth, size} : Sizes{size, depth}));
  };
  const bool flip_a = s.dice.flip();
  const bool flip_b = s.dice.flip();
  const Operand y = s.op(ABI(matmul), {matrices(flip_a), matrices(!flip_b), flip_a, flip_b});
  return dtype == kFloat ? with_epilogue(s, y) : y;
}

Operand recurrent(Session& s) {
  const int cell = s.dice.between(0, KESTREL_CELL_LSTM);
  const bool is_lstm = cell == KESTREL_CELL_LSTM;
  const int gates = cell == KESTREL_CELL_PLAIN ? 1 : is_lstm ? 4 : 3;
  const int batch = some_size(s, 8);
  const int units = some_size(s, 20);
  const int extras = s.dice.flip() || gates == 1 ? 0 : is_lstm ? 3 : 1;
  const Code squash{KESTREL_UNARY_TANH};
  return s.op(
      ABI(recurrent),
      {Code{cell}, tensor(s, kFloat, {some_size(s, 6), batch, gates * units}),
       tensor(s, kFloat, {gates * units, units}),
       tensor(s, kFloat, {is_lstm ? 2 : 1, batch, units}), tensor(s, kFloat, {extras * units}),
       s.upload(kInt, {s.dice.flip() ? batch : 0}, 0, 6), s.dice.flip(),
       Code{KESTREL_UNARY_SIGMOID}, squash, squash, 9.0, 3.0});
}

struct Convolution {
  Function forward;
  Function backprop_input;
  Function backprop_filter;
};

Operand convolve(Session& s, const Convolution& functions, int axes, int outputs) {
  const auto [channels, taps, window, x] = Scene(s, axes, {kFloat});
  const Operand filter = tensor(s, kFloat, taps + Sizes{channels, outputs});
  const Operand y = s.op(functions.forward, {x, filter, window});
  switch (s.dice.between(0, 2)) {
    case 0:
      return with_epilogue(s, s.op(functions.backprop_input, {y, filter, x.shape, window}));
    case 1:
      return s.op(functions.backprop_filter, {x, y, filter.shape, window});
    default:
      return with_epilogue(s, y);
  }
}

Operand conv2d(Session& s) {
  return convolve(s, {ABI(conv2d), ABI(conv2d_backprop_input), ABI(conv2d_backprop_filter)}, 2,
                  some_size(s));
}

Operand conv3d(Session& s) {
  return convolve(s, {ABI(conv3d), ABI(conv3d_backprop_input), ABI(conv3d_backprop_filter)}, 3,
                  some_size(s, 12));
}

constexpr DTypes kBytes = {KESTREL_INT8, KESTREL_UINT8};

Operand byte_product(Session& s) {
  const auto [channels, taps, window, x] = Scene(s, 2, kBytes);
  const bool is_matrix = s.dice.one_in(3);
  const int groups = is_matrix || s.dice.flip() ? 1
                     : channels % 2 == 0        ? s.dice.pick({2, channels})
                                                : channels;
  const int columns = groups * some_size(s, groups == 1 ? 40 : 2);
  const Sizes shape = is_matrix ? Sizes{x.shape.back(), columns}
                                : taps + Sizes{channels / std::max(groups, 1), columns};
  const Operand weights = tensor(s, s.dice.pick(kBytes), shape);
  const Operand zeros = tensor(s, kInt, {s.dice.flip() ? 1 : columns});
  const Operand zero = tensor(s, kInt, {});
  const Operand y =
      is_matrix ? s.op(ABI(integer_matmul), {x, zero, weights, zeros})
                : s.op(ABI(integer_conv2d), {x, zero, weights, zeros, std::max(groups, 1), window});
  if (s.dice.flip())
    return s.dice.flip() ? y : with_epilogue(s, s.op(ABI(cast), {y, Code{kFloat}}));
  return s.op(ABI(requantize), {y, tensor(s, kInt, {y.shape.back()}), tensor(s, kFloat, {}), zero,
                                Code{s.dice.pick(kBytes)}, 3, 120});
}

Operand byte_passes(Session& s) {
  s.op(ABI(fit_quantization), {some_tensor(s, {kFloat})});
  const auto [channels, taps, window, image] = Scene(s, 2, {kFloat});
  const kestrel_dtype dtype = s.dice.pick(kBytes);
  const Operand x =
      s.op(ABI(quantize), {image, tensor(s, kFloat, {}), tensor(s, kInt, {}), Code{dtype}});
  s.op(ABI(max_pool), {x, window});
  if (x.shape[1] > 0 && x.shape[2] > 0) {
    s.op(ABI(resize), {x, some_size(s), some_size(s), Code{KESTREL_INTERPOLATION_BILINEAR}, false,
                       s.dice.flip()});
  }
  const Code op{s.dice.pick({KESTREL_BINARY_ADD, KESTREL_BINARY_SUB, KESTREL_BINARY_MUL})};
  const Operand y =
      s.op(ABI(quantized_binary),
           {op, x, 0.3, 7, tensor(s, dtype, narrowed(s, x.shape)), 0.02, 100, 0.5, 60, 0, 127});
  return s.op(ABI(look_up), {y, tensor(s, s.dice.pick(kBytes), {256})});
}

Operand block_product(Session& s) {
  const int bits = s.dice.pick({4, 8});
  const kestrel_dtype dtype = bits == 8 ? s.dice.pick(kBytes) : KESTREL_UINT8;
  const int block = 16 * s.dice.between(1, 4);
  const int depth = s.dice.between(1, 150);
  const int blocks = (depth + block - 1) / block;
  const int columns = some_size(s, 100);
  const Operand x = tensor(s, kFloat, {some_size(s), depth});
  const Operand levels = tensor(s, dtype, {columns, blocks * block * bits / 8});
  const Operand scales = tensor(s, kFloat, {columns, blocks});
  const auto with = [&](const Operand& zeros) {
    return s.op(ABI(block_matmul), {x, levels, scales, Argument(zeros, true), bits, block});
  };
  if (s.dice.flip()) return with({});
  const Operand zeros = tensor(s, dtype, {columns, (blocks * bits + 31) / 32 * 4});
  return with(zeros);
}

Operand attention(Session& s) {
  const int heads = some_size(s, 3);
  const int rows = s.dice.between(60, 90);
  const int keys = s.dice.between(200, 300);
  const int depth = some_size(s, 9);
  Operand scores = s.op(ABI(matmul), {tensor(s, kFloat, {heads, rows, depth}),
                                      tensor(s, kFloat, {heads, keys, depth}), false, true});
  scores = s.op(ABI(binary), {Code{KESTREL_BINARY_ADD}, scores,
                              tensor(s, kFloat, narrowed(s, {heads, 1, keys}))});
  return s.op(ABI(matmul), {s.op(ABI(softmax), {scores}),
                            tensor(s, kFloat, {keys, some_size(s, 9)}), false, false});
}

Operand add_n(Session& s) {
  const Operand first = some_tensor(s, kNumeric, 0, 2);
  Sizes terms(s.dice.between(1, 20), first.handle);
  terms.push_back(tensor(s, first.dtype, first.shape).handle);
  return s.op(ABI(add_n), {Argument{terms, Argument::Kind::kHandles}});
}

Operand grouped(Session& s) {
  const auto [channels, taps, window, x] = Scene(s, s.dice.pick({2, 2, 3}), {kFloat});
  int groups = s.dice.between(1, 5);
  while (channels % groups != 0) --groups;
  const Operand filter =
      tensor(s, kFloat, taps + Sizes{channels / groups, groups * some_size(s, 4)});
  Operand y = s.op(ABI(grouped_conv), {x, filter, groups, window});
  if (s.dice.flip())
    y = s.op(ABI(grouped_conv_backprop_input), {y, filter, groups, x.shape, window});
  return with_epilogue(s, y);
}

constexpr Convolution kDepthwise{ABI(depthwise_conv2d), ABI(depthwise_conv2d_backprop_input),
                                 ABI(depthwise_conv2d_backprop_filter)};

Operand depthwise(Session& s) { return convolve(s, kDepthwise, 2, 1); }

// This is XNNPACK's.
Operand depthwise_with_multiplier(Session& s) {
  return convolve(s, kDepthwise, 2, s.dice.between(2, 3));
}

// One filter on images of two sizes, large and plain enough for the tuned kernels.
Operand shared_filter(Session& s) {
  const int size = s.dice.pick({3, 3, 5});
  const bool dense = s.dice.flip();
  const int channels = s.dice.between(dense ? 12 : 2, 24);
  const int outputs = dense ? s.dice.between(12, 24) : s.dice.between(1, 2);
  const Operand filter = tensor(s, kFloat, {size, size, channels, outputs});
  const auto apply = [&] {
    const Operand x =
        tensor(s, kFloat, {1, s.dice.between(6, 20), s.dice.between(6, 20), channels});
    return s.op(dense ? ABI(conv2d) : ABI(depthwise_conv2d), {x, filter, kSame});
  };
  s.read(apply().handle);
  return with_epilogue(s, apply());
}

// A transposed convolution that is large enough for Winograd's method.
Operand upsampling(Session& s) {
  kestrel_window window = kSame;
  const int stride = window.stride[0] = window.stride[1] = s.dice.pick({1, 2, 2, 3});
  const int size = stride * s.dice.between(2, 3) - s.dice.between(0, stride - 1);
  const Sizes image{1, s.dice.between(11, 19), s.dice.between(11, 19), s.dice.between(20, 32)};
  const int outputs = s.dice.between(12, 48) / stride;
  const Sizes shape{1, image[1] * stride - s.dice.between(0, stride - 1),
                    image[2] * stride - s.dice.between(0, stride - 1), outputs};
  const Operand dy = tensor(s, kFloat, image);
  const Operand filter = tensor(s, kFloat, {size, size, outputs, image.back()});
  return with_epilogue(s, s.op(ABI(conv2d_backprop_input), {dy, filter, shape, window}));
}

// An inverted residual block, large enough to run row by row.
Operand bottleneck(Session& s) {
  const int narrow = s.dice.between(2, 6);
  const int wide = s.dice.between(30, 40);
  const int size = s.dice.pick({3, 5});
  kestrel_window window = kSame;
  window.stride[0] = window.stride[1] = s.dice.pick({1, 1, 2});
  const auto layer = [&](Function function, const Operand& x, const Sizes& filter,
                         const kestrel_window& moving) {
    const Operand y = s.op(function, {x, tensor(s, kFloat, filter), moving});
    const Operand sum =
        s.op(ABI(binary), {Code{KESTREL_BINARY_ADD}, y, tensor(s, kFloat, {y.shape.back()})});
    return s.op(ABI(unary), {Code{KESTREL_UNARY_RELU6}, sum});
  };
  Operand y = tensor(s, kFloat, {1, s.dice.between(33, 38), s.dice.between(34, 40), narrow});
  y = layer(ABI(conv2d), y, {1, 1, narrow, wide}, kSame);
  y = layer(ABI(depthwise_conv2d), y, {size, size, wide, 1}, window);
  return with_epilogue(s, s.op(ABI(conv2d), {y, tensor(s, kFloat, {1, 1, wide, narrow}), kSame}));
}

Operand dilation(Session& s) {
  const auto [channels, taps, window, x] = Scene(s, 2, kNumeric);
  const Operand filter = tensor(s, x.dtype, taps + Sizes{channels});
  Operand y = s.op(ABI(dilation2d), {x, filter, window});
  if (s.dice.one_in(3)) return y;
  return s.op(s.dice.flip() ? ABI(dilation2d_backprop_input) : ABI(dilation2d_backprop_filter),
              {x, filter, tensor(s, kFloat, y.shape), window});
}

Operand max_pool(Session& s) {
  const auto [channels, taps, window, x] = Scene(s, s.dice.pick({2, 2, 3}), kNumeric);
  if (x.rank() == 4 && window.layout == KESTREL_CHANNELS_LAST && s.dice.flip()) {
    return s.op(ABI(max_pool_argmax), {x, window, s.dice.flip()});
  }
  Operand y = s.op(ABI(max_pool), {x, window});
  if (s.dice.flip()) return y;
  return s.op(ABI(max_pool_backprop), {x, tensor(s, kFloat, y.shape), window});
}

Operand avg_pool(Session& s) {
  const auto [channels, taps, window, x] = Scene(s, s.dice.pick({2, 2, 3}), kNumeric);
  Operand y = s.op(ABI(avg_pool), {x, window});
  if (s.dice.flip()) return y;
  s.order(ABI(infer_rounding), {x.shape, y.shape, window});
  return s.op(ABI(avg_pool_backprop), {tensor(s, kFloat, y.shape), x.shape, window});
}

}  // namespace

std::span<const Recipe> window_recipes() {
  static constexpr Recipe kRecipes[] = {
      RECIPE(matmul),        RECIPE(recurrent),    RECIPE(conv2d),
      RECIPE(conv3d),        RECIPE(byte_product), RECIPE(byte_passes),
      RECIPE(block_product), RECIPE(attention),    RECIPE(add_n),
      RECIPE(grouped),       RECIPE(depthwise),    RECIPE(depthwise_with_multiplier),
      RECIPE(shared_filter), RECIPE(upsampling),   RECIPE(bottleneck),
      RECIPE(dilation),      RECIPE(max_pool),     RECIPE(avg_pool),
  };
  return kRecipes;
}

}  // namespace kestrel::test
