#include "graph/names.h"

#include <algorithm>

namespace kestrel {
namespace {

// In the order of ElementFunction.
constexpr auto kFunctions = std::to_array<std::string_view>({
    // clang-format off
    "neg", "relu", "relu6", "abs", "sign", "square", "ceil", "floor", "round", "reciprocal", "sqrt",
    "rsqrt", "exp", "expm1", "log", "log1p", "sigmoid", "softplus", "elu", "selu", "erf", "sin",
    "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh",
    "is_nan", "is_inf", "is_finite", "not", "real", "imag",
    "add", "sub", "mul", "div", "floor_div", "mod", "minimum", "maximum", "pow",
    "squared_difference", "step", "prelu", "elu_backprop", "atan2", "complex", "equal", "not_equal",
    "less", "less_equal", "and", "or", "xor",
    "cast", "cast", "cast", "select", "norm_factor",
    // clang-format on
});
static_assert(kFunctions.size() == static_cast<size_t>(ElementFunction::kNormFactor) + 1);

struct Namer {
  using Name = std::string_view;

  Name operator()(const op::View& view) const {
    if (view.axes.empty()) return "copy";
    if (!view.begin.empty()) return "slice";
    return std::ranges::count(view.steps, 0) > 0 ? "tile" : "transpose";
  }
  Name operator()(const op::Pad&) const { return "pad"; }
  Name operator()(const op::Concat&) const { return "concat"; }
  Name operator()(const op::Gather&) const { return "gather"; }
  Name operator()(const op::Scatter&) const { return "scatter"; }
  Name operator()(const op::Elementwise& op) const {
    return kFunctions[static_cast<size_t>(op.code.function)];
  }
  Name operator()(const op::Reduce&) const { return "reduce"; }
  Name operator()(const op::Softmax&) const { return "softmax"; }
  Name operator()(const op::MatrixProduct&) const { return "matmul"; }
  Name operator()(const Convolution& op) const {
    if (op.kind == ConvolutionKind::kDense) return "conv";
    return op.kind == ConvolutionKind::kDepthwise ? "depthwise_conv" : "transposed_conv";
  }
  Name operator()(const ByteProduct& op) const {
    return op.geometry.out_pixels() == op.geometry.batch ? "byte_matmul" : "byte_conv";
  }
  Name operator()(const Pooling& op) const {
    return op.kind == PoolingKind::kMaximum ? "max_pool" : "avg_pool";
  }
  Name operator()(const op::Opaque& op) const {
    Name name = op.function;
    if (name.starts_with("kestrel_")) name.remove_prefix(Name("kestrel_").size());
    return name;
  }
  Name operator()(const op::ElementwiseGroup&) const { return "elementwise"; }
  Name operator()(const op::SumOfSquares&) const { return "reduce"; }
  Name operator()(const op::Attention&) const { return "matmul"; }
  Name operator()(const op::RowByRow&) const { return "conv"; }
};

}  // namespace

std::string_view name_of(const Op& op) { return std::visit(Namer{}, op); }

}  // namespace kestrel
