// Rules that fold an elementwise op into the convolution or matrix product before it. Each fills
// only a part of the epilogue that comes after all that are filled, so ops keep their order.
#include <algorithm>
#include <cmath>

#include "graph/rules.h"
#include "graph/rules/edges.h"

namespace kestrel::rules {
namespace {

using enum ElementFunction;

// An elementwise op on a product that nothing else reads.
struct Follower {
  const Vertex& vertex;
  int channels;
  EpilogueSpec epilogue;
  int next_input;               // the number that `operand` gets in the epilogue
  std::optional<Edge> operand;  // the op's other one; a rule that needs none resets it

  [[nodiscard]] bool is_activated() const { return epilogue.activation != Activation::kNone; }
  [[nodiscard]] bool is_past_shift() const {
    return epilogue.shift.input >= 0 || epilogue.residual >= 0 || is_activated();
  }

  // Makes the operand that part of the epilogue, if it has one element, or one for each channel.
  bool fill(ChannelOperand& part, bool negated = false) const {
    const Shape& shape = operand->shape;
    const int count = operand->source->count;
    if (count != 1 && count != channels) return false;
    for (int back = 1, covered = 1; covered < count; ++back) {
      const int size = shape[shape.size() - back];
      if (size != vertex.shape[vertex.shape.size() - back]) return false;
      covered *= size;
    }
    part = {next_input, count != channels, negated};
    return true;
  }

  bool fill_residual(int residual_channels) {
    if (epilogue.residual >= 0 || is_activated()) return false;
    epilogue.residual = next_input;
    epilogue.residual_channels = residual_channels;
    return true;
  }

  // Clamps in a row are one clamp.
  bool clamp(float floor, float ceiling) {
    if (epilogue.activation == Activation::kSlope || std::isnan(floor) || std::isnan(ceiling)) {
      return false;
    }
    const bool has_ceiling = epilogue.activation == Activation::kClamp;
    epilogue.floor = std::clamp(is_activated() ? epilogue.floor : -INFINITY, floor, ceiling);
    epilogue.ceiling = std::clamp(has_ceiling ? epilogue.ceiling : INFINITY, floor, ceiling);
    epilogue.activation = epilogue.ceiling < INFINITY ? Activation::kClamp : Activation::kFloor;
    operand.reset();
    return true;
  }

  // NaN unless the operand is one element that is already known.
  [[nodiscard]] float known_scalar() const {
    const Vertex& source = *operand->source;
    return source.count == 1 && source.is_known() ? *source.origin->data<float>() : NAN;
  }
};

enum class Sides : uint8_t { kLeft = 1, kEither = 2 };

using Accept = FunctionRef<bool(Follower&)>;

bool fold_into(Draft& draft, Vertex& vertex, int side, Accept accept) {
  const Vertex& source = *vertex.inputs[side].source;
  const EpilogueSpec* epilogue = source.op != nullptr ? epilogue_of(*source.op) : nullptr;
  if (epilogue == nullptr || epilogue->curve || source.uses != 1 || source.count != vertex.count) {
    return false;
  }
  Follower follower{vertex, source.shape.back(), *epilogue,
                    static_cast<int>(source.inputs.size()) - 1, std::nullopt};
  if (vertex.inputs.size() == 2) follower.operand = vertex.inputs[1 - side];
  if (!accept(follower)) return false;
  Op folded = *source.op;
  *epilogue_of(folded) = follower.epilogue;
  std::vector<Edge> inputs;
  inputs.reserve(source.inputs.size() + 1);
  inputs = source.inputs;
  if (follower.operand) inputs.push_back(*follower.operand);
  draft.rewrite(vertex, source.shape, std::move(folded), std::move(inputs));
  return true;
}

// If `vertex` applies `function` to a product on one of `sides`, and `accept` finds the op a place
// in the epilogue, the vertex becomes that product.
bool fold(Draft& draft, Vertex& vertex, ElementFunction function, Sides sides, Accept accept) {
  const auto* elementwise = vertex.as<op::Elementwise>();
  if (elementwise == nullptr || elementwise->code != ElementCode{function, DType::kFloat32}) {
    return false;
  }
  for (int side = 0; side < static_cast<int>(sides); ++side) {
    if (fold_into(draft, vertex, side, accept)) return true;
  }
  return false;
}

}  // namespace

// A product of bytes rounds its input anyway.
bool skip_rounding(Draft& draft, Vertex& vertex) {
  if (vertex.as<ByteProduct>() == nullptr) return false;
  Edge& input = vertex.inputs[0];
  const auto* rounding = input.source->as<op::Elementwise>();
  if (rounding == nullptr || rounding->code.function != kRound || input.source->uses != 1) {
    return false;
  }
  draft.redirect(input, {input.source->inputs[0].source, input.shape});
  return true;
}

// Integer sums become floats, on which the rest of an epilogue works.
bool fold_cast(Draft& draft, Vertex& vertex) {
  const auto* cast = vertex.as<op::Elementwise>();
  if (cast == nullptr || cast->code != ElementCode{kToFloat32, DType::kInt32}) return false;
  const Vertex& sums = *vertex.inputs[0].source;
  if (sums.as<ByteProduct>() == nullptr || sums.uses != 1) return false;
  draft.rewrite(vertex, sums.shape, *sums.op, sums.inputs);
  return true;
}

// A bias, or the mean or offset of a batch norm.
bool fold_term(Draft& draft, Vertex& vertex) {
  const auto term = [](bool negated) {
    return [negated](Follower& f) {
      EpilogueSpec& e = f.epilogue;
      const bool is_late = e.scale.input >= 0 || e.centre.input >= 0;
      return !f.is_past_shift() && f.fill(is_late             ? e.shift
                                          : e.bias.input >= 0 ? e.centre
                                                              : e.bias,
                                          negated);
    };
  };
  return fold(draft, vertex, kAdd, Sides::kEither, term(false)) ||
         fold(draft, vertex, kSub, Sides::kLeft, term(true));
}

// The factor of a batch norm. It scales the sum and not the weights, so those are packed once.
bool fold_scale(Draft& draft, Vertex& vertex) {
  return fold(draft, vertex, kMul, Sides::kEither, [](Follower& f) {
    return f.epilogue.scale.input < 0 && !f.is_past_shift() && f.fill(f.epilogue.scale);
  });
}

// A skip connection that is widened with zero channels is read without them.
bool fold_widened_residual(Draft& draft, Vertex& vertex) {
  return fold(draft, vertex, kAdd, Sides::kEither, [](Follower& f) {
    const Edge& widened = *f.operand;
    const op::Pad* pad = pad_with(0, widened);
    if (pad == nullptr || widened.source->count != f.vertex.count) return false;
    const Origin narrow = origin_of(widened.source->inputs[0]);
    const int kept = narrow.shape.back();
    if (widened.shape.back() != f.channels || f.channels % 4 != 0 || kept % 4 != 0 ||
        pad->before.back() != 0 || narrow.shape.product() / kept != f.vertex.count / f.channels ||
        !narrow.is_dense()) {
      return false;
    }
    f.operand = {narrow.source, narrow.shape};
    return f.fill_residual(kept);
  });
}

// A skip connection.
bool fold_residual(Draft& draft, Vertex& vertex) {
  return fold(draft, vertex, kAdd, Sides::kEither, [](Follower& f) {
    return f.operand->source->count == f.vertex.count && f.fill_residual(f.channels);
  });
}

// ReLU, ReLU6, and a minimum or maximum with a constant.
bool fold_clamp(Draft& draft, Vertex& vertex) {
  return fold(draft, vertex, kRelu, Sides::kLeft,
              [](Follower& f) { return f.clamp(0, INFINITY); }) ||
         fold(draft, vertex, kRelu6, Sides::kLeft, [](Follower& f) { return f.clamp(0, 6); }) ||
         fold(draft, vertex, kMinimum, Sides::kEither,
              [](Follower& f) { return f.clamp(-INFINITY, f.known_scalar()); }) ||
         fold(draft, vertex, kMaximum, Sides::kEither,
              [](Follower& f) { return f.clamp(f.known_scalar(), INFINITY); });
}

// PReLU and leaky ReLU.
bool fold_slope(Draft& draft, Vertex& vertex) {
  return fold(draft, vertex, kPrelu, Sides::kLeft, [](Follower& f) {
    if (f.is_activated() || !f.fill(f.epilogue.slope)) return false;
    f.epilogue.activation = Activation::kSlope;
    return true;
  });
}

}  // namespace kestrel::rules
