// The quantized ops of the default domain, and onnxruntime's own.
#include "models/onnx/ops/windows.h"

namespace kestrel::models::onnx {
namespace {

Quantized quantized_at(const Node& n, int place, int zero) {
  return {n.input(place), n.input(zero)};
}

Work define_quantize(Node& n) {
  n.ignore("saturate precision");
  const int axis = n.integer("axis", 1);
  const int block = n.integer("block_size", 0);
  int zero = n.input(2);
  if (const ElementType* type = n.type("output_dtype"); type != nullptr && zero == kNone) {
    zero = n.constant(scalar(0, type->wide()));
    n.facts(zero) = {nullptr, type->bits, type->dtype, true};
  }
  return n.gives({quantized_slot(n, n.input(0), n.input(1), zero, axis, block)});
}

Work define_dequantize(Node& n) {
  n.ignore("output_dtype");
  const int axis = n.integer("axis", 1);
  const int block = n.integer("block_size", 0);
  const Quantized x = quantized_at(n, 0, 2);
  const int slot = n.derive({x.stored, n.input(1), x.zero}, [axis, block](In y, In scale, In zero) {
    return centred(y, spread_over(zero, y, axis, block)) * spread_over(scale, y, axis, block);
  });
  n.facts(slot) = {.constant = {},
                   .quantized = x.stored,
                   .zero = x.zero,
                   .scale = n.input(1),
                   .axis = axis,
                   .block = block};
  return n.gives({slot});
}

// The slot of a b / c. A vector `a` has one for each row.
int factor_of(const Node& n, int a, int b, int c = kNone) {
  return n.derive({a, b, c}, [](In left, In right, In own) {
    const auto lone = [](In x) { return x.count() == 1 ? reshape(x, {}) : x; };
    const Tensor both =
        (left.rank() == 1 && left.count() > 1 ? unsqueeze(left, {1}) : lone(left)) * lone(right);
    return own ? both / lone(own) : both;
  });
}

Work define_linear_matmul(Node& n) {
  const int sums = integer_product(n, quantized_at(n, 0, 2), quantized_at(n, 3, 5));
  return n.gives({requantized_slot(n, sums, kNone, factor_of(n, n.input(1), n.input(4), n.input(6)),
                                   n.input(7), false)});
}

Work define_linear_conv(Node& n) {
  const int sums = integer_convolution(n, quantized_at(n, 0, 2), quantized_at(n, 3, 5));
  const int factor = factor_of(n, n.input(1), n.input(4), n.input(6));
  return n.gives({requantized_slot(n, sums, n.input(8), factor, n.input(7), true)});
}

constexpr Op kOps[] = {
    {"QuantizeLinear", 2, define_quantize},
    {"DequantizeLinear", 2, define_dequantize},
    {"DynamicQuantizeLinear", 1,
     [](Node& n) { return n.gives(quantize_dynamically(n, n.input(0))); }},
    {"MatMulInteger", 2,
     [](Node& n) {
       return n.gives({integer_product(n, quantized_at(n, 0, 2), quantized_at(n, 1, 3))});
     }},
    {"QLinearMatMul", 8, define_linear_matmul},
    {"ConvInteger", 2,
     [](Node& n) {
       n.inputs = {integer_convolution(n, quantized_at(n, 0, 2), quantized_at(n, 1, 3))};
       return [](In sums) { return channels_first(sums); };
     }},
    {"QLinearConv", 8, define_linear_conv},
};

// The slot of the real numbers of the input at `place`, which its scale and zero point follow.
int dequantized_at(const Node& n, int place) {
  return n.derive({n.input(place), n.input(place + 1), n.input(place + 2)},
                  [](In x, In scale, In zero) {
                    return centred(x, zero ? reshape(zero, {}) : zero) * reshape(scale, {});
                  });
}

// The op gives what `work` makes of `reals`, quantized by the scale at `place` and the zero point
// after it. Without that, its type is that of the input `like`.
Work quantizing(Node& n, const Ints& reals, Work work, int place, int like = 0) {
  int zero = n.input(place + 1);
  if (zero == kNone) zero = n.derive({n.input(like)}, [](In x) { return scalar(0, x.dtype()); });
  return n.gives({quantized_slot(n, n.derive(reals, std::move(work)), n.input(place), zero)});
}

Work linear_pair(Node& n) {
  return quantizing(
      n, {dequantized_at(n, 0), dequantized_at(n, 3)},
      [op = n.code](In a, In b) { return binary(op, a, b); }, 6);
}

Work linear_single(Node& n, Work work) {
  return quantizing(n, {dequantized_at(n, 0)}, std::move(work), 3);
}

Work linear_pool(Node& n, Work pool) {
  if (!n.flag("channels_last")) return linear_single(n, std::move(pool));
  return linear_single(
      n, [pool = std::move(pool)](In x) { return channels_last(pool(channels_first(x))[0]); });
}

Work scaled_product(Node& n, int sums, int factor, int bias) {
  n.inputs = {sums, factor, bias};
  return [](In y, In by, In term) { return plus(as_float(y) * by, term); };
}

Work define_linear_gemm(Node& n) {
  if (n.flag("transA")) n.prepare(0, [](In a) { return move_axis(a, -1, -2); });
  const Weights kind = n.flag("transB") ? Weights::kTransposedMatrix : Weights::kMatrix;
  const int sums = integer_product(n, quantized_at(n, 0, 2), quantized_at(n, 3, 5), kind);
  const int factor = n.derive({factor_of(n, n.input(1), n.input(4), n.input(7))},
                              [alpha = n.real("alpha", 1)](In by) { return by * alpha; });
  if (n.input(7) != kNone)
    return n.gives({requantized_slot(n, sums, n.input(6), factor, n.input(8), false)});
  const int biased = n.derive({sums, n.input(6)}, [](In y, In bias) { return plus(y, bias); });
  return scaled_product(n, biased, factor, kNone);
}

// Its weights are [directions, inputs, gates * units]. They are held as floats.
Work define_dynamic_lstm(Node& n) {
  for (const int place : {1, 2}) {
    n.inputs[place] =
        n.derive({n.input(place), n.input(6 + 2 * place), n.input(7 + 2 * place)},
                 [](In w, In scale, In zero) {
                   const Ints shape{w.size(0), 1, -1};
                   return move_axis(centred(w, reshape(zero, shape)) * reshape(scale, shape), 1, 2);
                 });
  }
  n.inputs = n.inputs.part(0, 8);
  return define_lstm(n);
}

constexpr Op kLinear[] = {
    {"MatMulIntegerToFloat", 4,
     [](Node& n) {
       const int sums = integer_product(n, quantized_at(n, 0, 4), quantized_at(n, 1, 5));
       return scaled_product(n, sums, factor_of(n, n.input(2), n.input(3)), n.input(6));
     }},
    {"DynamicQuantizeMatMul", 3,
     [](Node& n) {
       const Ints x = quantize_dynamically(n, n.input(0));
       const int sums = integer_product(n, {x[0], x[2]}, quantized_at(n, 1, 3));
       return scaled_product(n, sums, factor_of(n, x[1], n.input(2)), n.input(4));
     }},
    {"DynamicQuantizeLSTM", 3, define_dynamic_lstm},
    {"QGemm", 6, define_linear_gemm},
    {"QLinearAdd", 2, linear_pair, KESTREL_BINARY_ADD},
    {"QLinearMul", 2, linear_pair, KESTREL_BINARY_MUL},
    {"QLinearSigmoid", 2,
     [](Node& n) { return linear_single(n, [](In x) { return sigmoid(x); }); }},
    {"QLinearLeakyRelu", 2,
     [](Node& n) {
       return linear_single(n, [alpha = n.real("alpha", 0.01F)](In x) { return prelu(x, alpha); });
     }},
    {"QLinearSoftmax", 2,
     [](Node& n) {
       n.opset = n.integer("opset");
       return linear_single(n, define_softmax(n));
     }},
    {"QLinearAveragePool", 2, [](Node& n) { return linear_pool(n, define_average_pool(n)); }},
    {"QLinearGlobalAveragePool", 5,
     [](Node& n) {
       return linear_pool(n, [](In x) { return mean(x, Ints::up_to(x.rank()).part(2)); });
     }},
    {"QLinearConcat", 5,
     [](Node& n) {
       Ints parts;
       for (int place = 2; place < n.inputs.size(); place += 3)
         parts.push_back(dequantized_at(n, place));
       return quantizing(
           n, parts, [axis = n.integer("axis")](const Tensors& all) { return concat(all, axis); },
           0);
     }},
    {"QLinearWhere", 9,
     [](Node& n) {
       return quantizing(
           n, {n.input(0), dequantized_at(n, 1), dequantized_at(n, 4)},
           [](In condition, In a, In b) { return select(condition, a, b); }, 7);
     }},
};

}  // namespace

const Ops kQuantizationOps = kOps;
const Ops kQLinearOps = kLinear;

}  // namespace kestrel::models::onnx
