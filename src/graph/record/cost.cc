#include "graph/record/cost.h"

#include "graph/record/body.h"

namespace kestrel {
namespace {

constexpr int kCyclesPerOp = 500;
constexpr int kMultiplyAddsPerCycle = 8;

int64_t weights_of(const Convolution& convolution) {
  const Geometry& g = convolution.geometry;
  const int inputs = convolution.kind == ConvolutionKind::kDepthwise ? 1 : g.channels;
  return int64_t{g.taps()} * inputs * convolution.out_channels;
}

int64_t multiply_adds_of(const Convolution& convolution) {
  return weights_of(convolution) * convolution.geometry.out_pixels();
}

int64_t multiply_adds_of(const ByteProduct& product) {
  const Geometry& g = product.geometry;
  return int64_t{g.out_pixels()} * product.columns * g.taps() *
         (product.is_depthwise ? 1 : g.channels);
}

template <class... Ops>
bool is_any_of(const Op& op) {
  return (std::holds_alternative<Ops>(op) || ...);
}

}  // namespace

int64_t multiply_adds_of(const Op& op, const Shape& first_input, const Shape& result) {
  if (const auto* convolution = std::get_if<Convolution>(&op))
    return multiply_adds_of(*convolution);
  if (is_any_of<op::MatrixProduct, op::PackedProduct, BlockProduct>(op)) {
    return int64_t{result.product()} * first_input.back();
  }
  if (const auto* product = std::get_if<ByteProduct>(&op)) return multiply_adds_of(*product);
  if (const auto* attention = std::get_if<op::Attention>(&op)) {
    const Attending& sizes = attention->attending;
    return int64_t{result.product() / result.back()} * sizes.keys.columns.count *
           (sizes.keys.rows.count + sizes.values.columns.count);
  }
  int64_t sum = 0;
  if (const auto* rows = std::get_if<op::RowByRow>(&op)) {
    for (const Layer& layer : rows->layers) sum += multiply_adds_of(layer.convolution);
  }
  if (const auto* rows = std::get_if<ByteBottleneck>(&op)) {
    for (const ByteProduct& layer : rows->layers) sum += multiply_adds_of(layer);
  }
  return sum;
}

int64_t cycles_of(const Node& node) {
  const Op& op = node.op;
  const Shape& result = node.only.shape;
  const Shape& first_input = node.inputs.empty() ? result : node.inputs[0].shape;
  const int64_t count = result.product();
  const int64_t cycles =
      kCyclesPerOp + count / 2 + multiply_adds_of(op, first_input, result) / kMultiplyAddsPerCycle;
  // With few rows, a product waits for its weights.
  if (const auto* convolution = std::get_if<Convolution>(&op)) {
    return cycles + weights_of(*convolution) / 2;
  }
  if (is_any_of<op::MatrixProduct, op::PackedProduct>(op)) {
    return cycles + int64_t{first_input.back()} * result.back() / 2;
  }
  if (const auto* elementwise = std::get_if<op::Elementwise>(&op)) {
    return cycles + count * (op_of(elementwise->code).cycles - 1) / 4;
  }
  if (const auto* pooling = std::get_if<Pooling>(&op)) {
    return cycles + count * pooling->geometry.taps() / 4;
  }
  if (std::holds_alternative<op::Append>(op)) return kCyclesPerOp + first_input.product();
  if (is_any_of<op::Attention, Rotary>(op)) return cycles;
  if (const auto* call = std::get_if<op::Call>(&op)) return call->body->cycles;
  if (const auto* dilation = std::get_if<op::Dilation>(&op)) {
    return cycles + count * dilation->geometry.taps() / 4;
  }
  if (const auto* gradient = std::get_if<op::FilterGradient>(&op)) {
    return cycles + count * gradient->geometry.out_pixels() / kMultiplyAddsPerCycle;
  }
  if (const auto* sum = std::get_if<op::NeighbourSum>(&op)) {
    return cycles + count * (4 + std::min(sum->radius, result.back()));
  }
  const int64_t input = first_input.product();
  if (is_any_of<op::Recurrent>(op)) return cycles + input * (result.back() / 4 + 8);
  if (is_any_of<op::Fft, op::TopIndices, op::SearchSorted, op::Multinomial, op::GridSample>(op)) {
    return cycles + 4 * input + 40 * count;
  }
  if (is_any_of<op::View, op::Pad, op::Concat, op::Gather, op::PackedGather, BlockProduct,
                ByteProduct, BytePair, op::Quantize, op::Requantize, op::LookUp>(op))
    return cycles;
  if (is_any_of<op::Scatter>(op)) return cycles + 2 * int64_t{node.inputs[2].count()};
  return cycles + (is_any_of<op::Reduce>(op) ? input / 2 : 4 * (count + input));
}

}  // namespace kestrel
