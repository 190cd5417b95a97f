#include "graph/cost.h"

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

}  // namespace

int64_t multiply_adds_of(const Op& op, const Shape& first_input, const Shape& result) {
  if (const auto* convolution = std::get_if<Convolution>(&op))
    return multiply_adds_of(*convolution);
  if (std::holds_alternative<op::MatrixProduct>(op)) {
    return int64_t{result.product()} * first_input.back();
  }
  if (const auto* product = std::get_if<ByteProduct>(&op)) {
    return int64_t{result.product()} * product->geometry.taps() * product->geometry.channels;
  }
  if (const auto* attention = std::get_if<op::Attention>(&op)) {
    return int64_t{attention->scores.product()} * (first_input.back() + result.back());
  }
  int64_t sum = 0;
  if (const auto* rows = std::get_if<op::RowByRow>(&op)) {
    for (const Layer& layer : rows->layers) sum += multiply_adds_of(layer.convolution);
  }
  return sum;
}

int64_t cycles_of(const Op& op, const Shape& first_input, const Shape& result) {
  const int64_t count = result.product();
  const int64_t cycles =
      kCyclesPerOp + count / 2 + multiply_adds_of(op, first_input, result) / kMultiplyAddsPerCycle;
  // With few rows, a product waits for its weights.
  if (const auto* convolution = std::get_if<Convolution>(&op)) {
    return cycles + weights_of(*convolution) / 2;
  }
  if (std::holds_alternative<op::MatrixProduct>(op)) {
    return cycles + int64_t{first_input.back()} * result.back() / 2;
  }
  if (const auto* elementwise = std::get_if<op::Elementwise>(&op)) {
    return cycles + count * (op_of(elementwise->code).cycles - 1) / 4;
  }
  if (const auto* pooling = std::get_if<Pooling>(&op)) {
    return cycles + count * pooling->geometry.taps() / 4;
  }
  if (const auto* opaque = std::get_if<op::Opaque>(&op)) {
    return cycles + (opaque->cycles > 0 ? opaque->cycles : 4 * (count + first_input.product()));
  }
  if (std::holds_alternative<op::Reduce>(op)) return cycles + first_input.product() / 2;
  return std::holds_alternative<op::Softmax>(op) ? cycles + 4 * count : cycles;
}

}  // namespace kestrel
