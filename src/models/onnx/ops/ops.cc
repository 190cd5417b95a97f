#include "models/onnx/ops/ops.h"

#include <algorithm>

namespace kestrel::models::onnx {
namespace {

struct Table {
  std::string_view domain;
  const Ops* ops;
};

constexpr std::string_view kMicrosoft = "com.microsoft";
constexpr std::string_view kLearning = "ai.onnx.ml";

constexpr auto kTables = std::to_array<Table>({
    {"", &kElementwiseOps},
    {"", &kLayoutOps},
    {"", &kProductOps},
    {"", &kIndexingOps},
    {"", &kWindowOps},
    {"", &kReductionOps},
    {"", &kQuantizationOps},
    {"", &kNormOps},
    {"", &kAttentionOps},
    {"", &kControlOps},
    {"", &kLossOps},
    {"", &kRandomOps},
    {"", &kRecurrentOps},
    {"", &kResizeOps},
    {"", &kSamplingOps},
    {"", &kSequenceOps},
    {"", &kSignalOps},
    {kMicrosoft, &kBlockOps},
    {kMicrosoft, &kFusedAttentionOps},
    {kMicrosoft, &kFusedNormOps},
    {kMicrosoft, &kFusedOps},
    {kMicrosoft, &kQLinearOps},
    {kLearning, &kLearningOps},
    {kLearning, &kTreeOps},
});

struct NamedActivation {
  std::string_view name;
  Activation defaults;
  int parameters = 0;
};

using enum Activation::Kind;
constexpr auto kActivations = std::to_array<NamedActivation>({
    {"sigmoid", {kUnary, KESTREL_UNARY_SIGMOID}},
    {"tanh", {kUnary, KESTREL_UNARY_TANH}},
    {"relu", {kUnary, KESTREL_UNARY_RELU}},
    {"softplus", {kUnary, KESTREL_UNARY_SOFTPLUS}},
    {"softsign", {kSoftsign}},
    {"leakyrelu", {kLeakyRelu, 0, 0.01F}, 1},
    {"thresholdedrelu", {kThresholdedRelu, 0, 1}, 1},
    {"elu", {kElu, 0, 1}, 1},
    {"affine", {kAffine, 0, 1, 0}, 2},
    {"scaledtanh", {kScaledTanh, 0, 1, 1}, 2},
    {"hardsigmoid", {kHardSigmoid, 0, 0.2F, 0.5F}, 2},
    {"parametricsoftplus", {kParametricSoftplus, 0, 1, 1}, 2},
    {"clip", {kClip}, 2},
});

}  // namespace

const Op* find_op(std::string_view domain, std::string_view name) {
  // onnxruntime has these under its own domain too.
  for (const std::string_view twin :
       {"QuantizeLinear", "DequantizeLinear", "GridSample", "Trilu", "Range", "GatherND"}) {
    if (domain == kMicrosoft && name == twin) domain = "";
  }
  for (const Table& table : kTables) {
    for (const Op& op : table.domain == domain ? *table.ops : Ops()) {
      if (name.starts_with(op.name[0]) && name == op.name) return &op;
    }
  }
  return nullptr;
}

void each_op(FunctionRef<void(std::string_view, const Op&)> visit) {
  for (const Table& table : kTables) {
    for (const Op& op : *table.ops) visit(table.domain, op);
  }
}

void list_as_input(Node& node, const char* name, int place, int since) {
  if (node.opset >= since || !node.has(name)) return;
  if (node.input(place) != kNone) fail("it has too many inputs for opset %d.", node.opset);
  while (node.inputs.size() <= place) node.inputs.push_back(kNone);
  node.inputs[place] = node.tensor(name);
}

Activation activation_named(const Node& node, std::string_view name,
                            FunctionRef<float(int, float)> parameter) {
  const auto is_alike = [](char given, char lower) { return (given | 32) == lower; };
  for (auto [known, function, parameters] : kActivations) {
    if (!std::ranges::equal(name, known, is_alike)) continue;
    if (parameters > 0) function.alpha = parameter(0, function.alpha);
    if (parameters > 1) function.beta = parameter(1, function.beta);
    return function;
  }
  node.lack("the activation " + std::string(name));
  return {};
}

Tensor numpy_matmul(In a, In b) {
  Tensor y = matmul(a.rank() == 1 ? unsqueeze(a, {0}) : a, b.rank() == 1 ? unsqueeze(b, {1}) : b);
  if (a.rank() == 1) y = squeeze(y, {-2});
  return b.rank() == 1 ? squeeze(y, {-1}) : y;
}

}  // namespace kestrel::models::onnx
