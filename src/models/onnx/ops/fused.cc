// What onnxruntime's optimiser makes of an op and its neighbours.
#include "models/onnx/ops/ops.h"

namespace kestrel::models::onnx {
namespace {

Work define_fused_conv(Node& n) {
  const std::vector<double> parameters = n.reals("activation_params");
  const auto parameter = [&](int place, float fallback) {
    return place < std::ssize(parameters) ? static_cast<float>(parameters[place]) : fallback;
  };
  const std::string_view name = n.text("activation", "Affine");
  const Activation function = activation_named(n, name, parameter);
  const int residual = n.input(3);
  n.inputs = n.inputs.part(0, 3);
  Work convolve = define_conv(n);
  n.inputs = {n.derive(n.inputs, std::move(convolve)), residual};
  return [function](In y, In term) { return function(plus(y, term)); };
}

Work define_fused_gemm(Node& n) {
  const auto parameter = [&](int place, float fallback) {
    return n.real(place == 0 ? "activation_alpha" : "activation_beta", fallback);
  };
  const Activation function = activation_named(n, n.text("activation", "Affine"), parameter);
  return [function, multiply = define_gemm(n)](const Tensors& in) {
    return function(multiply(in)[0]);
  };
}

// A transposed batch has the rows in its first axis.
void transpose_input(Node& n, int place, bool matrices, bool batch) {
  if (batch) n.prepare(place, [](In x) { return move_axis(x, 0, -2); });
  if (matrices) n.prepare(place, [](In x) { return x.rank() < 2 ? x : move_axis(x, -1, -2); });
}

Work define_fused_matmul(Node& n) {
  transpose_input(n, 0, n.flag("transA"), n.flag("transBatchA"));
  transpose_input(n, 1, n.flag("transB"), n.flag("transBatchB"));
  return [alpha = n.real("alpha", 1)](In a, In b) {
    return alpha == 1 ? numpy_matmul(a, b) : numpy_matmul(a, b) * alpha;
  };
}

constexpr Op kOps[] = {
    {"FusedConv", 2, define_fused_conv},
    {"FusedGemm", 2, define_fused_gemm},
    {"FusedMatMul", 2, define_fused_matmul},
    {"TransposeMatMul", 2, define_fused_matmul},
    {"Gelu", 1, [](In x) { return gelu(x, false); }},
    {"BiasGelu", 2, [](In x, In bias) { return gelu(x + bias, false); }},
    {"FastGelu", 1, [](In x, In bias) { return gelu(plus(x, bias), true); }},
    {"QuickGelu", 1,
     [](Node& n) {
       return [alpha = n.real("alpha", 1.702F)](In x) {
         return x * sigmoid(alpha == 1 ? x : x * alpha);
       };
     }},
    {"BiasAdd", 3, [](In x, In bias, In skip) { return x + bias + skip; }},
    {"BiasSplitGelu", 2,
     [](In x, In bias) {
       const Tensors halves = split(x + bias, -1, {x.size(-1) / 2, x.size(-1) / 2});
       return halves[0] * gelu(halves[1], false);
     }},
};

}  // namespace

const Ops kFusedOps = kOps;

}  // namespace kestrel::models::onnx
