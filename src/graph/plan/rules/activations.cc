// The rule for a PReLU that an exporter has spelled out in four or five ops.
#include <cmath>

#include "graph/plan/rules.h"

namespace kestrel::rules {
namespace {

using enum ElementFunction;

// Reads the ops of one shape that lead from some `x` to a result.
class Spelling {
 public:
  Spelling(Draft& draft, const Shape& shape) : draft_(draft), shape_(shape) {}

  // The inputs of `function`, if `edge` alone reads such an op.
  [[nodiscard]] const Edge* inputs_of(const Edge& edge, ElementFunction function) const {
    const Vertex& source = *edge.source;
    const auto* elementwise = source.as<op::Elementwise>();
    const bool is_it = elementwise != nullptr && source.uses == 1 && edge.shape == shape_ &&
                       source.shape == shape_ &&
                       elementwise->code == ElementCode{function, DType::kFloat32};
    return is_it ? source.inputs.data() : nullptr;
  }

  // What the two sides of zero make together, if they are such.
  std::optional<ElementFunction> match(const Edge& above, const Edge& below) {
    const Edge* const relu = inputs_of(above, kRelu);
    const Edge* const maximum = inputs_of(above, kMaximum);
    if (relu == nullptr && maximum == nullptr) return std::nullopt;
    const bool zero_is_first = relu == nullptr && is_zero(maximum[0]);
    x = relu != nullptr ? relu : &maximum[zero_is_first ? 1 : 0];
    if (x->shape != shape_ || (relu == nullptr && !zero_is_first && !is_zero(maximum[1])))
      return std::nullopt;
    if (const Edge* const minimum = inputs_of(below, kMinimum)) {
      if (!is_x(minimum[zero_is_first ? 1 : 0]) || !is_zero(minimum[zero_is_first ? 0 : 1]))
        return std::nullopt;
      return zero_is_first ? kPreluFromZero : kPreluByMinimum;
    }
    const Edge* const difference = inputs_of(below, kSub);
    if (zero_is_first || difference == nullptr || !is_x(difference[0])) return std::nullopt;
    const Edge* const magnitude = inputs_of(difference[1], unary_function(KESTREL_UNARY_ABS));
    if (magnitude == nullptr || !is_x(*magnitude)) return std::nullopt;
    return kPreluByMagnitude;
  }

  const Edge* x = nullptr;

 private:
  [[nodiscard]] bool is_x(const Edge& edge) const {
    return edge.source == x->source && edge.shape == shape_;
  }

  bool is_zero(const Edge& edge) {
    const float value = draft_.scalar_of(*edge.source).value_or(1);
    return value == 0 && !std::signbit(value);
  }

  Draft& draft_;
  Shape shape_;
};

}  // namespace

bool join_prelu(Draft& draft, Vertex& vertex) {
  const auto* sum = vertex.as<op::Elementwise>();
  if (sum == nullptr || sum->code != ElementCode{kAdd, DType::kFloat32}) return false;
  Spelling spelling(draft, vertex.shape);
  for (const int side : {0, 1}) {
    const Edge* const factors = spelling.inputs_of(vertex.inputs[side], kMul);
    for (int slope = 0; factors != nullptr && slope < 2; ++slope) {
      const auto function = spelling.match(vertex.inputs[1 - side], factors[1 - slope]);
      if (!function) continue;
      draft.rewrite(vertex, vertex.shape, op::Elementwise{{*function, DType::kFloat32}},
                    {*spelling.x, factors[slope]});
      return true;
    }
  }
  return false;
}

}  // namespace kestrel::rules
