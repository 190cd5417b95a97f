// Rules for the ops of transformers and recurrent layers.
#include <algorithm>

#include "graph/plan/rules.h"
#include "graph/plan/rules/edges.h"

namespace kestrel::rules {
namespace {

using enum ElementFunction;

bool applies(const Vertex& vertex, ElementFunction function) {
  const auto* elementwise = vertex.as<op::Elementwise>();
  return elementwise != nullptr && elementwise->code == ElementCode{function, DType::kFloat32};
}

// Whether `vertex` is an op on rows of `columns` and one number for each row.
bool has_number_for_each_row(const Vertex& vertex, int columns) {
  const Edge& second = vertex.inputs[1];
  return vertex.shape.back() == columns && vertex.inputs[0].source->count == vertex.count &&
         second.source->count == vertex.count / columns &&
         (second.shape.empty() || second.shape.back() == 1);
}

const op::MatrixProduct* float_product(const Vertex& vertex) {
  return vertex.dtype == DType::kFloat32 ? vertex.as<op::MatrixProduct>() : nullptr;
}

// Whether the first product of an attention comes at most `terms` elementwise ops before `edge`.
bool leads_to_scores(const Edge& edge, int count, int columns, int terms) {
  const Vertex& source = *edge.source;
  if (source.op == nullptr || source.uses != 1 || source.count != count ||
      source.dtype != DType::kFloat32 || source.shape.back() != columns) {
    return false;
  }
  if (float_product(source) != nullptr) return true;
  const auto* elementwise = source.as<op::Elementwise>();
  return terms > 0 && elementwise != nullptr && elementwise->code.dtype == DType::kFloat32 &&
         std::ranges::any_of(source.inputs, [&](const Edge& input) {
           return leads_to_scores(input, count, columns, terms - 1);
         });
}

// Where `vertex` finds its left side, if it multiplies some whole rows of a larger tensor by one
// matrix.
std::optional<Origin> sliced_rows(const Vertex& vertex) {
  if (vertex.uses == 0 || float_product(vertex) == nullptr) return std::nullopt;
  const Edge& left = vertex.inputs[0];
  const int depth = left.shape.back();
  if (left.source->as<op::View>() == nullptr ||
      vertex.inputs[1].source->count != depth * vertex.shape.back()) {
    return std::nullopt;
  }
  const Origin origin = origin_of(left);
  const auto& [offset, strides] = origin.placement;
  bool are_rows = strides.back() == 1 && offset % depth == 0 && origin.source->count % depth == 0;
  for (int axis = 0; axis + 1 < strides.size(); ++axis) {
    are_rows &= origin.shape[axis] == 1 || strides[axis] % depth == 0;
  }
  return are_rows && origin.source != left.source ? std::optional(origin) : std::nullopt;
}

}  // namespace

bool square_for_power(Draft& draft, Vertex& vertex) {
  if (!applies(vertex, kPow) || draft.scalar_of(*vertex.inputs[1].source) != 2) return false;
  draft.rewrite(vertex, vertex.shape, op::Elementwise{{kSquare, DType::kFloat32}},
                {{vertex.inputs[0].source, vertex.shape}});
  return true;
}

// The variance of a layer norm, or the mean square of an RMS norm, stores neither deviations nor
// squares. The rest of the norm is then one elementwise pass.
bool sum_squares(Draft& draft, Vertex& vertex) {
  const auto* reduce = vertex.as<op::Reduce>();
  if (reduce == nullptr || reduce->reduction != Reduction::kSum) return false;
  const Shape& shape = vertex.inputs[0].shape;
  const int columns = shape.back();
  const Vertex& squares = *vertex.inputs[0].source;
  if (vertex.shape.back() != 1 || vertex.count * columns != squares.count || columns < 16 ||
      columns > kMostSquares || squares.uses != 1) {
    return false;
  }
  const Vertex* deviations = &squares;
  if (applies(squares, kSquare) ||
      (applies(squares, kMul) && squares.inputs[0].source == squares.inputs[1].source &&
       squares.inputs[0].source->count == squares.count)) {
    deviations = squares.inputs[0].source;
    if (!applies(*deviations, kSub) || !has_number_for_each_row(*deviations, columns)) {
      draft.rewrite(vertex, vertex.shape, op::SumOfSquares{}, {{squares.inputs[0].source, shape}});
      return true;
    }
  } else if (!applies(squares, kSquaredDifference) || !has_number_for_each_row(squares, columns)) {
    return false;
  }
  draft.rewrite(vertex, vertex.shape, op::SumOfSquares{},
                {{deviations->inputs[0].source, shape}, deviations->inputs[1]});
  return true;
}

// softmax(q k) v, with any scale and masks, in bands of rows.
bool attend_in_bands(Draft& draft, Vertex& vertex) {
  constexpr int kFewestRows = 16;
  constexpr int kFewestScores = 8192;
  constexpr int kMostTerms = 4;
  const auto* mix = float_product(vertex);
  if (mix == nullptr) return false;
  const Vertex& softmax = *vertex.inputs[0].source;
  const Shape weights = vertex.inputs[0].shape;
  const int columns = weights.back();
  const int rows = weights[weights.size() - 2];
  const int count = softmax.count;
  if (softmax.as<op::Softmax>() == nullptr || softmax.uses != 1 || rows < kFewestRows ||
      count < kFewestScores || softmax.shape.back() != columns ||
      vertex.count / vertex.shape.back() != count / columns ||
      !leads_to_scores(softmax.inputs[0], count, columns, kMostTerms)) {
    return false;
  }
  std::vector<Edge> inputs(3, vertex.inputs[1]);
  op::ElementwiseGroup group;
  std::vector<Formula::Term>& terms = group.formula.terms;
  const Vertex* scores = softmax.inputs[0].source;
  while (const auto* op = scores->as<op::Elementwise>()) {
    const int left = kMostTerms - 1 - static_cast<int>(terms.size());
    auto* argument = terms.emplace(terms.begin(), op->code)->arguments.data();
    const Vertex* before = nullptr;
    for (const Edge& edge : scores->inputs) {
      if (before == nullptr && leads_to_scores(edge, count, columns, left)) {
        *argument++ = {Formula::Source::kSubject};
        before = edge.source;
        continue;
      }
      *argument++ = {Formula::Source::kInput, static_cast<int>(inputs.size())};
      inputs.push_back(edge);
      group.targets.push_back(scores->shape);
    }
    scores = before;
  }
  // Only now is it known which term comes before each.
  for (size_t i = 0; i < terms.size(); ++i) {
    std::ranges::replace(terms[i].arguments, Formula::after(0), Formula::after(i));
  }
  if (scores->shape[scores->shape.size() - 2] != rows) return false;
  std::ranges::copy(scores->inputs, inputs.begin());
  draft.rewrite(vertex, vertex.shape,
                op::Attention{float_product(*scores)->right_is_transposed, mix->right_is_transposed,
                              scores->shape, weights, std::move(group)},
                std::move(inputs));
  return true;
}

// A recurrent layer that is written as a loop multiplies the input of each turn by one matrix.
// Those products become slices of one, which reads the matrix once.
bool multiply_whole_sequence(Draft& draft, Vertex& vertex) {
  constexpr int kFewestTurns = 4;
  constexpr int kMostRowsInTurn = 8;
  constexpr int64_t kMostElements = 1 << 20;
  const std::optional<Origin> first = sliced_rows(vertex);
  if (!first || first->source->uses < kFewestTurns) return false;
  const Edge matrix = vertex.inputs[1];
  const op::MatrixProduct product = *vertex.as<op::MatrixProduct>();
  const int depth = first->shape.back();
  const int columns = vertex.shape.back();
  const int all_rows = first->source->count / depth;
  if (vertex.count > kMostRowsInTurn * columns || int64_t{all_rows} * columns > kMostElements) {
    return false;
  }
  std::vector<std::pair<Vertex*, Origin>> turns;
  int64_t rows = 0;
  for (Vertex& other : draft.vertices()) {
    const auto* its = other.uses > 0 ? other.as<op::MatrixProduct>() : nullptr;
    if (its == nullptr || other.inputs[1].source != matrix.source ||
        other.shape.back() != columns || its->right_is_transposed != product.right_is_transposed) {
      continue;
    }
    const std::optional<Origin> origin = sliced_rows(other);
    if (!origin || origin->source != first->source) continue;
    turns.emplace_back(&other, *origin);
    rows += other.count / columns;
  }
  if (std::ssize(turns) < kFewestTurns || 2 * rows < all_rows) return false;
  const Edge all = draft.add(
      DType::kFloat32, {all_rows, columns}, product,
      {{first->source, {all_rows, depth}},
       {matrix.source, matrix.shape.slice(matrix.shape.size() - 2, matrix.shape.size())}});
  for (auto& [turn, origin] : turns) {
    Placement& place = origin.placement;
    place.offset = place.offset / depth * columns;
    for (int axis = 0; axis + 1 < place.strides.size(); ++axis) {
      place.strides[axis] = origin.shape[axis] == 1 ? 0 : place.strides[axis] / depth * columns;
    }
    origin.shape.back() = columns;
    draft.rewrite(*turn, origin.shape, op::View{}, {{all.source, origin.shape, draft.keep(place)}});
  }
  return true;
}

}  // namespace kestrel::rules
