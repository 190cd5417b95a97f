// Convolutions, pooling, products and resizing.
#include <algorithm>
#include <cmath>

#include "models/tflite/ops/ops.h"
#include "models/tflite/schema.h"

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

// Whether a layer is of bytes, with constant weights of `rank` whose outputs lie along `axis`.
bool is_of_bytes(const Node& n, int rank, int axis, const FusedActivation& activate) {
  const Operand& weights = n.operand(1);
  const Ints shape = weights.shape();
  return n.operand(0).form.is_bytes() && n.result().form.is_bytes() && activate.only_clamps() &&
         weights.data.length > 0 && !weights.table.table(tensor_field::kSparsity) &&
         shape.size() == rank && weights.form.is_bytes(axis, shape[axis]);
}

// The exact sums, which `sums` makes of the centred input, the weights and the input's signed zero
// point, are scaled straight to the centred result.
Work byte_layer(Node& n, const FusedActivation& activate, int weights, Work sums) {
  const Form& input = n.operand(0).form;
  const Form& result = n.result().form;
  const double scale = result.scales[0];
  const auto [low, high] = result.centred_bounds();
  const auto bound = [&](double end) {
    return std::max(std::min(std::round(end / scale), high), low);
  };
  std::vector<double> factors = n.operand(1).form.scales;
  for (double& factor : factors) factor *= input.scales[0] / scale;
  const int bias =
      n.has(2) ? n.derive({n.slot(2)}, [scale](In real) { return real * (1 / scale); }) : kNone;
  const int zero = n.constant(signed_zero(input.type->dtype, scalar(input.zero(), kInt32)));
  n.reads({n.derive({n.slot(0, As::kCentred), weights, zero}, std::move(sums)),
           n.constant(tensor_of(factors)), bias});
  n.gives = As::kCentred;
  return [least = bound(activate.bounds().low), most = bound(activate.bounds().high)](
             In y, In factor, In term) {
    return round(clamp(plus(as_float(y) * factor, term), least, most));
  };
}

// The outputs go from the first axis to the last.
int packed_weights(const Node& n) {
  return n.derive({n.slot(1, As::kStored)},
                  [zeros = tensor_of(n.operand(1).form.zeros, kInt32)](In w) {
                    return pack_bytes(w, Ints::up_to(w.rank()).part(1) + Ints{0}, zeros);
                  });
}

constexpr auto kOutputsLast = [](In w) { return move_axis(w, 0, -1); };

Work define_conv(Node& n) {
  const Window window = window_of(n, {2, 1}, {5, 4});
  const FusedActivation activate(n, 3);
  const Ints shape = n.operand(1).shape();
  if (is_of_bytes(n, 4, 0, activate) && n.operand(0).shape().at_or(3, 0) == shape[3]) {
    return byte_layer(n, activate, packed_weights(n),
                      [window, filter = shape.part(1) + shape.part(0, 1)](In x, In w, In zero) {
                        return convolve_bytes(x, zero, w, filter, window);
                      });
  }
  n.sign_hybrid_weights();
  n.prepare(1, kOutputsLast);
  return [window, activate](In x, In filter, In bias) {
    return activate(plus(convolve(x, filter, window, quotient(x.size(3), filter.size(2))), bias));
  };
}

Work define_depthwise(Node& n) {
  const FusedActivation activate(n, 4);
  const auto sums = [window = window_of(n, {2, 1}, {6, 5})](In x, In w) {
    return convolve(x, reshape(w, {w.size(1), w.size(2), 1, w.size(3)}), window, x.size(3));
  };
  // Floats hold its sums exactly.
  if (is_of_bytes(n, 4, 3, activate))
    return byte_layer(n, activate, n.slot(1, As::kCentred),
                      [sums](In x, In w, In) { return sums(x, w); });
  return [sums, activate](In x, In w, In bias) { return activate(plus(sums(x, w), bias)); };
}

Work define_fully_connected(Node& n) {
  const FusedActivation activate(n, 0);
  if (n.options.flag(1)) n.lack("shuffled weights");
  const auto rows = [keeps_axes = n.options.flag(2)](In x, int depth) {
    return reshape(x, keeps_axes ? x.shape().with(-1, depth) : Ints{-1, depth});
  };
  if (is_of_bytes(n, 2, 0, activate)) {
    return byte_layer(n, activate, packed_weights(n),
                      [rows, shape = n.operand(1).shape()](In x, In w, In zero) {
                        return multiply_bytes(rows(x, shape[1]), zero, w, shape[0]);
                      });
  }
  n.sign_hybrid_weights();
  n.prepare(1, kOutputsLast);
  return [rows, activate](In x, In w, In bias) {
    const Tensor left = rows(x, w.size(0));
    const Tensor y =
        left.rank() == 1 ? squeeze(matmul(unsqueeze(left, {0}), w), {0}) : matmul(left, w);
    return activate(plus(y, bias));
  };
}

Work define_batch_matmul(Node& n) {
  const auto multiply = [a_flips = n.options.flag(0), b_flips = n.options.flag(1)](In a, In b) {
    return matmul(a, b, a_flips, b_flips);
  };
  if (n.result().form.type->dtype != kInt32) return multiply;
  // A product of bytes into int32 gives the sums themselves, and ignores the zero points.
  n.works_on(As::kStored);
  return [multiply](In a, In b) { return multiply(cast(a, kInt32), cast(b, kInt32)); };
}

enum Pooling : uint8_t { kMaximum, kAverage, kRootOfSquares };

Work define_pool(Node& n) {
  const FusedActivation activate(n, 5);
  if (n.code == kMaximum && activate.is_none()) n.moves();
  return [kind = n.code, activate, window = window_of(n, {2, 1}),
          sizes = Ints{n.options.integer(4), n.options.integer(3)}](In x) {
    if (kind == kMaximum) return activate(max_pool(x, sizes, window));
    return activate(kind == kAverage ? average_pool(x, sizes, window)
                                     : sqrt(average_pool(square(x), sizes, window)));
  };
}

// Its code is the field of its first flag.
Work define_resize(Node& n) {
  const bool is_bilinear = n.code != 0;
  if (!is_bilinear) n.moves();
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
       n.prepare(1, [](In w) { return move_axis(w, 0, 2); });
       return spreading(window_of(n, {2, 1}), {n, 3});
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
