// Convolutions, pooling, products and resizing.
#include "models/tflite/ops/bytes.h"

namespace kestrel::models::tflite {
namespace {

// The padding is field 0. The others are named from the outermost axis in.
Window window_of(const Node& n, const Ints& strides, const Ints& dilations = {}) {
  if ((n.options.byte(0) & ~1) != 0)
    n.lack("the padding number " + std::to_string(n.options.byte(0)));
  Window window{.strides = {}, .is_same = !n.options.flag(0)};
  for (const int field : strides) window.strides.push_back(n.options.integer(field));
  for (const int field : dilations) window.dilations.push_back(n.options.integer(field, 1));
  return window;
}

constexpr auto kOutputsLast = [](In w) { return move_axis(w, 0, -1); };

Work define_conv(Node& n) {
  const Window window = window_of(n, {2, 1}, {5, 4});
  const FusedActivation activate(n, 3);
  if (Work work = byte_convolution(n, window, activate, false)) return work;
  n.sign_hybrid_weights();
  if (Work work = hybrid_convolution(n, window, activate)) return work;
  n.prepare(1, kOutputsLast);
  return [window, activate](In x, In filter, In bias) {
    return activate(plus(convolve(x, filter, window, quotient(x.size(3), filter.size(2))), bias));
  };
}

Work define_depthwise(Node& n) {
  const FusedActivation activate(n, 4);
  const Window window = window_of(n, {2, 1}, {6, 5});
  if (Work work = byte_convolution(n, window, activate, true)) return work;
  return [window, activate](In x, In w, In bias) {
    const Tensor filter = reshape(w, {w.size(1), w.size(2), 1, w.size(3)});
    return activate(plus(convolve(x, filter, window, x.size(3)), bias));
  };
}

Work define_fully_connected(Node& n) {
  const FusedActivation activate(n, 0);
  if (n.options.flag(1)) n.lack("shuffled weights");
  const bool keeps_axes = n.options.flag(2);
  if (Work work = byte_product(n, activate, keeps_axes, true)) return work;
  n.sign_hybrid_weights();
  if (Work work = hybrid_product(n, activate, keeps_axes)) return work;
  n.prepare(1, kOutputsLast);
  return [keeps_axes, activate](In x, In w, In bias) {
    const Tensor left =
        reshape(x, keeps_axes ? x.shape().with(-1, w.size(0)) : Ints{-1, w.size(0)});
    const Tensor y =
        left.rank() == 1 ? squeeze(matmul(unsqueeze(left, {0}), w), {0}) : matmul(left, w);
    return activate(plus(y, bias));
  };
}

Work define_batch_matmul(Node& n) {
  const auto multiply = [a_flips = n.options.flag(0), b_flips = n.options.flag(1)](In a, In b) {
    return matmul(a, b, a_flips, b_flips);
  };
  if (!n.options.flag(0)) {
    if (Work work = byte_product(n, {}, true, n.options.flag(1))) return work;
  }
  if (n.result().form.type->dtype != kInt32) return multiply;
  // A product of bytes into int32 gives the sums themselves, and ignores the zero points.
  n.works_on(As::kStored);
  return [multiply](In a, In b) { return multiply(cast(a, kInt32), cast(b, kInt32)); };
}

enum Pooling : uint8_t { kMaximum, kAverage, kRootOfSquares };

Work define_pool(Node& n) {
  const FusedActivation activate(n, 5);
  const Window window = window_of(n, {2, 1});
  const Ints sizes{n.options.integer(4), n.options.integer(3)};
  if (n.code == kMaximum && activate.is_none()) n.moves();
  if (n.code == kAverage) {
    if (Work work = byte_average_pool(n, sizes, window, activate)) return work;
  }
  return [kind = n.code, activate, window, sizes](In x) {
    if (kind == kMaximum) return activate(max_pool(x, sizes, window));
    return activate(kind == kAverage ? average_pool(x, sizes, window)
                                     : sqrt(average_pool(square(x), sizes, window)));
  };
}

// Its code is the field of its first flag.
Work define_resize(Node& n) {
  const bool is_bilinear = n.code != 0;
  if (!is_bilinear || n.operand(0).form.is_bytes()) n.moves();
  return [is_bilinear, aligns_corners = n.options.flag(n.code),
          is_centred = n.options.flag(n.code + 1)](In x, In given) {
    const Ints size = ints_of(given);
    return resize_images(x, size[0], size[1], is_bilinear, aligns_corners, is_centred);
  };
}

Work spreading(Window window, FusedActivation activate) {
  return [window = std::move(window), activate](In shape, In filter, In x, In bias) {
    return activate(plus(spread(x, filter, window, 1, ints_of(shape)), bias));
  };
}

constexpr Op kOps[] = {
    {"CONV_2D", 2, define_conv},
    {"DEPTHWISE_CONV_2D", 2, define_depthwise},
    {"CONV_3D", 2,
     [](Node& n) {
       return [window = window_of(n, {1, 3, 2}, {5, 7, 6}), activate = FusedActivation(n, 4)](
                  In x, In filter, In bias) {
         return activate(plus(convolve(x, filter, window, 1), bias));
       };
     }},
    {"TRANSPOSE_CONV", 3,
     [](Node& n) {
       const Window window = window_of(n, {2, 1});
       if (Work work = byte_transposed_convolution(n, window, {n, 3})) return work;
       n.prepare(1, [](In w) { return move_axis(w, 0, 2); });
       return spreading(window, {n, 3});
     }},
    {"CONV_3D_TRANSPOSE", 3,
     [](Node& n) { return spreading(window_of(n, {1, 3, 2}, {5, 7, 6}), {n, 4}); }},
    {"MAX_POOL_2D", 1, define_pool, kMaximum},
    {"AVERAGE_POOL_2D", 1, define_pool, kAverage},
    {"L2_POOL_2D", 1, define_pool, kRootOfSquares},
    {"RESIZE_BILINEAR", 2, define_resize, 2},
    {"RESIZE_NEAREST_NEIGHBOR", 2, define_resize, 0},
    {"FULLY_CONNECTED", 2, define_fully_connected},
    {"BATCH_MATMUL", 2, define_batch_matmul},
    {"RFFT2D", 2,
     [](In x, In given) {
       const Ints lengths = ints_of(given);
       const Tensor rows = slice_axis(fourier(x, lengths[1], false), -1, 0, lengths[1] / 2 + 1);
       return along_last(rows, -2, [&](In columns) { return fourier(columns, lengths[0], false); });
     }},
};

}  // namespace

const Ops kLayerOps = kOps;

}  // namespace kestrel::models::tflite
