#include "models/tflite/ops/bytes.h"

#include <cmath>

#include "models/blocks.h"
#include "models/tflite/schema.h"

namespace kestrel::models::tflite {
namespace {

// LiteRT works its factors out in float32.
float scale_of(const Operand& operand) { return static_cast<float>(operand.form.scales[0]); }

bool is_of_bytes(const Node& n, int input = 0) {
  return !n.written.empty() && n.operand(input).form.is_bytes() && n.result().form.is_bytes();
}

bool keeps_form(const Node& n) { return is_of_bytes(n) && n.operand(0).form == n.result().form; }

// The weights are at place 1, and the input before or after them.
int bias_after(int input) { return std::max(input, 1) + 1; }

// Whether a layer is of bytes, with constant weights of `rank` whose outputs lie along `axis`.
bool is_layer(const Node& n, int input, int rank, int axis, const FusedActivation& activate) {
  const Operand& weights = n.operand(1);
  const Ints shape = weights.shape();
  const int bias = bias_after(input);
  return is_of_bytes(n, input) && activate.only_clamps() && weights.data.length > 0 &&
         !weights.table.table(tensor_field::kSparsity) && shape.size() == rank &&
         weights.form.is_bytes(axis, shape[axis]) &&
         (!n.has(bias) || is_integer(n.operand(bias).form.type->dtype));
}

// What turns the sums of a layer into its result. The op then reads the four operands of the
// product, the three of `requantize`, and what comes before the weights unless that is the input.
struct Layer {
  // `input` is a place, and `weights` a slot. The outputs repeat `copies` times along the last
  // axis.
  Layer(Node& n, const FusedActivation& activate, int input, int weights, int outputs,
        int copies = 1)
      : dtype(n.result().form.type->dtype), bounds(n.result().form.bounds(activate.bounds())) {
    const Form& form = n.operand(1).form;
    const auto row = [&](int slot) {
      return n.derive({slot}, [outputs, copies](In x) {
        return tile(broadcast_to(x ? flatten(x) : scalar(0, kInt32), {outputs}), {copies});
      });
    };
    std::vector<double> factors = form.scales;
    for (double& factor : factors)
      factor = scale_of(n.operand(input)) * static_cast<float>(factor) / scale_of(n.result());
    const int offsets = n.derive({n.slot(bias_after(input), As::kStored)},
                                 [](In x) { return x ? cast(x, kInt32) : scalar(0, kInt32); });
    n.reads({n.slot(input, As::kStored), n.constant(scalar(n.operand(input).form.zero(), kInt32)),
             weights, row(n.constant(tensor_of(form.zeros, kInt32))), row(offsets),
             row(n.constant(tensor_of(factors))),
             n.constant(scalar(n.result().form.zero(), kInt32)), input > 0 ? n.slot(0) : kNone});
    n.gives = As::kStored;
  }

  [[nodiscard]] Tensor finish(In sums, const Tensors& all) const {
    return requantize(sums, all[4], all[5], all[6], dtype, bounds);
  }

  DType dtype;
  Bounds bounds;
};

// Whether a layer of floats has constant, dense weights of `rank`.
bool is_hybrid(const Node& n, int rank) {
  const Operand& weights = n.operand(1);
  return n.operand(0).form.type->dtype == kFloat32 && !n.written.empty() &&
         weights.data.length > 0 && !weights.table.table(tensor_field::kSparsity) &&
         weights.shape().size() == rank;
}

int outputs_last(const Node& n) {
  return n.derive({n.slot(1, As::kStored)}, [](In w) { return move_axis(w, 0, -1); });
}

Work table_of(Node& n, Work stored_function) {
  const int all = n.constant(all_bytes(n.operand(0).form.type->dtype));
  n.reads({n.slot(0, As::kStored), n.derive({all}, std::move(stored_function))});
  n.gives = As::kStored;
  return [](In x, In table) { return look_up(x, table); };
}

}  // namespace

Work byte_convolution(Node& n, const Window& window, const FusedActivation& activate,
                      bool is_depthwise) {
  const int axis = is_depthwise ? 3 : 0;
  if (!is_layer(n, 0, 4, axis, activate)) return {};
  const Ints shape = n.operand(1).shape();
  int weights =
      is_depthwise ? n.derive({n.slot(1, As::kStored)},
                              [](In w) { return reshape(w, {w.size(1), w.size(2), 1, w.size(3)}); })
                   : outputs_last(n);
  if (!is_depthwise && n.operand(0).shape().at_or(3, 0) == shape[3]) weights = n.packed(weights);
  return [window, layer = Layer(n, activate, 0, weights, shape[axis])](const Tensors& all) {
    const int groups = quotient(all[0].size(3), all[2].size(2));
    return layer.finish(convolve_bytes(all[0], all[1], all[2], all[3], window, groups), all);
  };
}

// Each place within a stride gets output channels of its own, with the taps that reach it.
Work byte_transposed_convolution(Node& n, const Window& window, const FusedActivation& activate) {
  constexpr int kLongestStride = 16;
  const Ints& strides = window.strides;
  const auto is_usual = [](int stride) { return stride > 0 && stride <= kLongestStride; };
  if (!is_layer(n, 2, 4, 0, activate) || !std::ranges::all_of(strides, is_usual)) return {};
  const std::vector<double>& zeros = n.operand(1).form.zeros;
  if (std::ranges::count(zeros, zeros[0]) != std::ssize(zeros)) return {};
  const Ints sizes = n.operand(1).shape();
  const Ints taps{(sizes[1] - 1) / strides[0] + 1, (sizes[2] - 1) / strides[1] + 1};
  const int weights = n.derive({n.slot(1, As::kStored)}, [=, zero = zeros[0]](In w) {
    const Ints pads{0, 0, 0, taps[0] * strides[0] - sizes[1], 0, taps[1] * strides[1] - sizes[2],
                    0, 0};
    const Tensor cut =
        reshape(pad(w, pads, zero), {sizes[0], taps[0], strides[0], taps[1], strides[1], sizes[3]});
    return reshape(transpose(reverse(reverse(cut, 1), 3), {1, 3, 5, 2, 4, 0}),
                   taps + Ints{sizes[3], -1});
  });
  const Layer layer(n, activate, 2, n.packed(weights), sizes[0], strides.product());
  return [=](const Tensors& all) {
    In x = all[0];
    const Ints shape = ints_of(all[7]);
    Window full{.strides = {1, 1}};
    Ints begin{0};
    for (int i = 0; i < 2; ++i) {
      const int length = (x.size(i + 1) - 1) * strides[i] + sizes[i + 1];
      begin.push_back(window.is_same ? std::max(length - shape[i + 1], 0) / 2 : 0);
      full.before.push_back(taps[i] - 1);
      full.after.push_back(
          std::max((begin[-1] + shape[i + 1] - 1) / strides[i] + 1 - x.size(i + 1), 0));
    }
    const Tensor y = layer.finish(convolve_bytes(x, all[1], all[2], all[3], full, 1), all);
    const Tensor spread = reshape(
        transpose(reshape(y, y.shape().part(0, 3) + strides + Ints{sizes[0]}), {0, 1, 3, 2, 4, 5}),
        {y.size(0), y.size(1) * strides[0], y.size(2) * strides[1], sizes[0]});
    return slice(spread, begin + Ints{0}, {x.size(0), shape[1], shape[2], sizes[0]}, {1, 1, 1, 1});
  };
}

Work byte_product(Node& n, const FusedActivation& activate, bool keeps_axes, bool outputs_first) {
  const int axis = outputs_first ? 0 : 1;
  if (!is_layer(n, 0, 2, axis, activate)) return {};
  const int weights = n.packed(outputs_first ? outputs_last(n) : n.slot(1, As::kStored));
  const Layer layer(n, activate, 0, weights, n.operand(1).shape()[axis]);
  return [layer, keeps_axes](const Tensors& all) {
    const Tensor x = keeps_axes ? all[0] : reshape(all[0], {-1, all[2].size(0)});
    return layer.finish(multiply_bytes(x, all[1], all[2], all[3]), all);
  };
}

Work hybrid_convolution(Node& n, const Window& window, const FusedActivation& activate) {
  // With fewer, taking the input apart would cost more than the product.
  constexpr int kFewestInputs = 128;
  constexpr int kFewestOutputs = 64;
  const Operand& w = n.operand(1);
  const Ints shape = w.shape();
  if (!is_hybrid(n, 4) || !w.form.is_bytes(0, shape[0]) || shape[0] < kFewestOutputs ||
      shape.part(1).product() < kFewestInputs || n.operand(0).shape().at_or(3, 0) != shape[3])
    return {};
  const int zeros = n.derive({n.constant(tensor_of(w.form.zeros, kInt32))},
                             [count = shape[0]](In x) { return int32_vector(x, count); });
  n.reads({n.slot(0), n.constant(scalar(0, kInt32)), n.packed(outputs_last(n)), zeros,
           n.constant(tensor_of(w.form.scales)), n.slot(2)});
  return [activate, window](In x, In zero, In weights, In points, In scales, In bias) {
    const Tensor y = in_two_bytes(
        x, [&](In bytes) { return convolve_bytes(bytes, zero, weights, points, window, 1); });
    return activate(plus(y * scales, bias));
  };
}

Work hybrid_product(Node& n, const FusedActivation& activate, bool keeps_axes) {
  if (!is_hybrid(n, 2)) return {};
  const int stored = n.slot(1, As::kStored);
  const Operand& w = n.operand(1);
  const Form& form = w.form;
  const Ints shape = w.shape();
  const Blocks blocks{shape[0], shape[1], form.type->bits,
                      w.block != 0 ? w.block : whole_block(shape[1])};
  const bool is_by_output = form.is_quantized() && (form.axis == 0 || form.scales.size() == 1);
  if (!is_byte(form.type->dtype) || !blocks.suit_product() || (w.block == 0 && !is_by_output))
    return {};
  Ints slots = w.block != 0
                   ? w.block_slots
                   : Ints{stored, n.constant(tensor_of(form.scales)),
                          form.zeros.empty() ? kNone : n.constant(tensor_of(form.zeros, kInt32))};
  for (const int i : {1, 2}) {
    if (slots[i] == kNone) continue;
    slots[i] =
        n.derive({slots[i]}, [count = blocks.count()](In x) { return reshape(x, {-1, count}); });
  }
  const int x = n.derive({n.slot(0)}, [keeps_axes, depth = blocks.depth](In in) {
    return reshape(in, keeps_axes ? in.shape().with(-1, depth) : Ints{-1, depth});
  });
  n.reads({block_product(n.program(), std::string(n.name), x, blocks,
                         blocks_of_integers(n.program(), blocks, slots)),
           n.slot(2)});
  return [activate](In y, In bias) { return activate(plus(y, bias)); };
}

Work byte_arithmetic(Node& n, const FusedActivation& activate) {
  if (n.code == KESTREL_BINARY_DIV || !is_of_bytes(n, 0) || !is_of_bytes(n, 1) ||
      !activate.only_clamps())
    return {};
  struct Quantization {
    float scale;
    int zero;
  };
  std::array<Quantization, 3> forms{};
  for (int i = 0; i < 3; ++i) {
    const Operand& operand = i < 2 ? n.operand(i) : n.result();
    if (operand.form.type != n.result().form.type) return {};
    forms[i] = {scale_of(operand), saturated(operand.form.zero())};
  }
  const auto fits = [&](float scale, float least) {
    return scale / forms[2].scale >= least && scale / forms[2].scale < 256;
  };
  if (n.code == KESTREL_BINARY_MUL
          ? !fits(forms[0].scale * forms[1].scale, 0x1p-16F)
          : !fits(forms[0].scale, 0x1p-10F) || !fits(forms[1].scale, 0x1p-10F))
    return {};
  n.works_on(As::kStored);
  return [op = n.code, forms, bounds = n.result().form.bounds(activate.bounds())](In a, In b) {
    Call c;
    return c.give(kestrel_quantized_binary(
        op, c(a), forms[0].scale, forms[0].zero, c(b), forms[1].scale, forms[1].zero,
        forms[2].scale, forms[2].zero, saturated(bounds.low), saturated(bounds.high), c.out));
  };
}

Work byte_mean(Node& n, bool keeps_axes) {
  if (!is_of_bytes(n)) return {};
  n.works_on(As::kStored);
  return [keeps_axes, zero = n.operand(0).form.zero(), scale = scale_of(n.operand(0)),
          result = n.result().form](In x, In axes) {
    const Tensor sums = sum(cast(x, kInt32), ints_of(axes), keeps_axes);
    const int count = std::max(x.count() / std::max(sums.count(), 1), 1);
    const float factor =
        scale * (1 / static_cast<float>(count)) / static_cast<float>(result.scales[0]);
    const DType dtype = result.type->dtype;
    return requantize(sums, scalar(-zero * count, kInt32), scalar(factor),
                      scalar(result.zero(), kInt32), dtype, bounds_of(dtype));
  };
}

// A tie goes away from the stored 0. No other mean lies within a quarter of a share of one.
Work byte_average_pool(Node& n, const Ints& sizes, const Window& window,
                       const FusedActivation& activate) {
  if (!keeps_form(n) || !activate.only_clamps()) return {};
  n.works_on(As::kStored);
  return [sizes, window, bounds = n.result().form.bounds(activate.bounds())](In x) {
    const Tensor mean = average_pool(as_float(x), sizes, window);
    const double margin = 0.25 / sizes[0] / sizes[1];
    const Tensor y = round(mean + unary(KESTREL_UNARY_SIGN, mean) * margin);
    return cast(clamp(y, bounds.low, bounds.high), x.dtype());
  };
}

// Within one dtype, the factors have 8 bits after the point, and ties go up.
Work byte_conversion(Node& n, float slope) {
  if (!is_of_bytes(n) || n.operand(0).form.type != n.result().form.type) return {};
  const float up = scale_of(n.operand(0)) / scale_of(n.result());
  const float down = up * slope;
  for (const float factor : {up, std::abs(down)}) {
    if (!(factor >= 0x1p-8F && factor <= 128)) return {};
  }
  return table_of(n, [=, from = n.operand(0).form.zero(), to = n.result().form.zero()](In x) {
    const Tensor y = as_float(x) - from;
    const Tensor scaled = select(y < 0, y * std::rint(256 * down), y * std::rint(256 * up));
    return saturating_cast(unary(KESTREL_UNARY_FLOOR, (scaled + 128) / 256) + to, x.dtype());
  });
}

// It rounds twice: after a factor from 1/2 to 1, with ties up, and after a shift, with ties away
// from 0.
Work byte_clamp(Node& n, Bounds reals) {
  if (!is_of_bytes(n)) return {};
  const Form& to = n.result().form;
  const double factor = scale_of(n.operand(0)) / scale_of(n.result());
  const double shift = std::ldexp(1, std::clamp(std::ilogb(factor), -64, -1) + 1);
  return table_of(n, [=, from = n.operand(0).form.zero(), bounds = to.bounds(reals)](In x) {
    const auto half_up = [](In y) { return unary(KESTREL_UNARY_FLOOR, y + 0.5); };
    const Tensor y = half_up((as_float(x) - from) * (factor / shift)) * shift;
    const Tensor whole = half_up(abs(y)) * unary(KESTREL_UNARY_SIGN, y);
    return cast(clamp(whole + to.zero(), bounds.low, bounds.high), to.type->dtype);
  });
}

Work tabulated(Node& n, Work work) {
  if (!is_of_bytes(n)) return work;
  return table_of(n, [from = n.operand(0).form, to = n.result().form, work = std::move(work)](
                         In x) { return to.stored_from_real(work(from.real_from_stored(x))[0]); });
}

}  // namespace kestrel::models::tflite
