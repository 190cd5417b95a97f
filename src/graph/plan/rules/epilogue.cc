// Rules that fold an elementwise op into the convolution or matrix product before it.
#include "graph/plan/rules.h"
#include "graph/plan/rules/edges.h"

namespace kestrel::rules {
namespace {

using enum ElementFunction;
using enum Formula::Source;

// One way in which an epilogue could take the other operand of an op.
struct Reading {
  Formula::Argument argument;
  std::optional<Edge> input;
};

// Whether `operand` has one element, or one for each channel of `vertex`.
bool is_row(const Edge& operand, const Vertex& vertex, int channels) {
  const int count = operand.source->count;
  if (count != 1 && count != channels) return false;
  for (int back = 1, covered = 1; covered < count; ++back) {
    const int size = operand.shape[operand.shape.size() - back];
    if (size != vertex.shape[vertex.shape.size() - back]) return false;
    covered *= size;
  }
  return true;
}

// A skip connection that is widened with zero channels is read without them.
std::optional<Edge> without_zero_channels(const Edge& widened, int channels) {
  const op::Pad* pad = pad_with(0, widened);
  if (pad == nullptr) return std::nullopt;
  const Origin narrow = origin_of(widened.source->inputs[0]);
  const int kept = narrow.shape.back();
  if (widened.shape.back() != channels || channels % 4 != 0 || kept % 4 != 0 ||
      pad->before.back() != 0 ||
      narrow.shape.product() / kept != widened.source->count / channels || !narrow.is_dense()) {
    return std::nullopt;
  }
  return Edge{narrow.source, narrow.shape};
}

// Makes `vertex` the product on that side, if its registers can then hold the whole epilogue.
bool try_fold(Draft& draft, Vertex& vertex, int side, const Reading& other) {
  const Vertex& product = *vertex.inputs[side].source;
  Op folded = *product.op;
  Formula& epilogue = *epilogue_of(folded);
  Formula::Term term{vertex.as<op::Elementwise>()->code};
  term.arguments[side] = epilogue.result();
  term.arguments[1 - side] = other.argument;
  epilogue.terms.push_back(term);
  if (RegisterForm(epilogue).terms < std::ssize(epilogue.terms)) return false;
  std::vector<Edge> inputs;
  inputs.reserve(product.inputs.size() + 1);
  inputs = product.inputs;
  if (other.input) inputs.push_back(*other.input);
  draft.rewrite(vertex, product.shape, std::move(folded), std::move(inputs));
  return true;
}

bool fold_side(Draft& draft, Vertex& vertex, int side) {
  const Vertex& product = *vertex.inputs[side].source;
  if (product.op == nullptr || epilogue_of(*product.op) == nullptr || product.uses != 1 ||
      product.count != vertex.count) {
    return false;
  }
  const auto fold = [&](const Reading& other) { return try_fold(draft, vertex, side, other); };
  if (vertex.inputs.size() == 1) return fold({});
  const Edge operand = vertex.inputs[1 - side];
  const ElementFunction function = vertex.as<op::Elementwise>()->code.function;
  if (function == kMinimum || function == kMaximum) {
    const std::optional<float> bound = draft.scalar_of(*operand.source);
    return bound && fold({{.source = kConstant, .constant = *bound}, {}});
  }
  const int channels = product.shape.back();
  const int number = static_cast<int>(product.inputs.size()) - 1;
  const int count = operand.source->count;
  if (is_row(operand, vertex, channels) && fold({{kRow, number, count}, operand})) return true;
  if (count != vertex.count) return false;
  const std::optional<Edge> narrow = without_zero_channels(operand, channels);
  return fold(
      {{kRows, number, narrow ? narrow->shape.back() : channels}, narrow.value_or(operand)});
}

}  // namespace

// Integer sums become floats, on which the rest of an epilogue works.
bool fold_cast(Draft& draft, Vertex& vertex) {
  const auto* cast = vertex.as<op::Elementwise>();
  if (cast == nullptr || cast->code != ElementCode{kCast, DType::kInt32, DType::kFloat32})
    return false;
  const Vertex& sums = *vertex.inputs[0].source;
  if (sums.as<ByteProduct>() == nullptr || sums.uses != 1) return false;
  ByteProduct product = *sums.as<ByteProduct>();
  product.dtypes.result = vertex.dtype;
  draft.rewrite(vertex, sums.shape, std::move(product), sums.inputs);
  return true;
}

// Or they become bytes, block by block.
bool fold_requantization(Draft& draft, Vertex& vertex) {
  const auto* requantize = vertex.as<op::Requantize>();
  if (requantize == nullptr) return false;
  const Vertex& sums = *vertex.inputs[0].source;
  if (sums.as<ByteProduct>() == nullptr || sums.uses != 1 ||
      sums.shape.back() != vertex.inputs[1].source->count) {
    return false;
  }
  ByteProduct product = *sums.as<ByteProduct>();
  product.dtypes.result = vertex.dtype;
  product.clamp = requantize->clamp;
  std::vector<Edge> inputs = sums.inputs;
  inputs.insert(inputs.end(), vertex.inputs.begin() + 1, vertex.inputs.end());
  draft.rewrite(vertex, sums.shape, std::move(product), std::move(inputs));
  return true;
}

// A bias, a batch norm, a skip connection, a clamp or a PReLU.
bool fold_into_registers(Draft& draft, Vertex& vertex) {
  return is_float_function(vertex) && (fold_side(draft, vertex, 0) ||
                                       (vertex.inputs.size() == 2 && fold_side(draft, vertex, 1)));
}

}  // namespace kestrel::rules
