// Rules for the ops of norms and recurrent layers.
#include <algorithm>

#include "graph/plan/rules.h"
#include "graph/plan/rules/edges.h"

namespace kestrel::rules {
namespace {

using enum ElementFunction;

// Whether `vertex` is an op on rows of `columns` and one number for each row.
bool has_number_for_each_row(const Vertex& vertex, int columns) {
  const Edge& second = vertex.inputs[1];
  return vertex.shape.back() == columns && vertex.inputs[0].source->count == vertex.count &&
         second.source->count == vertex.count / columns &&
         (second.shape.empty() || second.shape.back() == 1);
}

// The sum of squares of which `vertex` is a function, with known scalars alone. Null if there is
// none.
const Vertex* squares_behind(const Vertex& vertex, int terms) {
  if (vertex.as<op::SumOfSquares>() != nullptr) return &vertex;
  if (terms == 0 || !is_float_function(vertex)) return nullptr;
  const Vertex* varying = nullptr;
  for (const Edge& edge : vertex.inputs) {
    if (edge.source->is_known && edge.source->count == 1) continue;
    if (std::exchange(varying, edge.source) != nullptr) return nullptr;
  }
  return varying != nullptr ? squares_behind(*varying, terms - 1) : nullptr;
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
// squares.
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

// Rows that are scaled by a function of their squares' sum are read once.
bool normalize_rows(Draft& draft, Vertex& vertex) {
  constexpr int kMostTerms = 6;
  const bool divides = applies(vertex, kDiv);
  if (!divides && !applies(vertex, kMul)) return false;
  const Vertex& rows = *vertex.inputs[0].source;
  const Vertex* factor = vertex.inputs[1].source;
  const Vertex* sums = squares_behind(*factor, kMostTerms);
  if (sums == nullptr || sums == factor || vertex.shape.empty()) return false;
  const std::vector<Edge>& inputs = sums->inputs;
  const int columns = inputs[0].shape.back();
  const bool has_centres = inputs.size() > 1;
  const bool are_its_rows =
      has_centres ? applies(rows, kSub) && has_number_for_each_row(rows, columns) &&
                        std::ranges::equal(rows.inputs, inputs, {}, &Edge::source, &Edge::source)
                  : &rows == inputs[0].source;
  if (!are_its_rows || !has_number_for_each_row(vertex, columns)) return false;
  Norm norm{{}, divides, has_centres};
  std::vector<Formula::Term>& terms = norm.of_sum.terms;
  while (factor != sums) {
    auto* argument =
        terms.emplace(terms.begin(), factor->as<op::Elementwise>()->code)->arguments.data();
    for (const Edge& edge : std::span(factor->inputs)) {
      const std::optional<float> constant = draft.scalar_of(*edge.source);
      *argument++ = {.source = constant ? Formula::Source::kConstant : Formula::Source::kSubject,
                     .constant = constant.value_or(0)};
      if (!constant) factor = edge.source;
    }
  }
  chain_terms(norm.of_sum);
  draft.rewrite(vertex, vertex.shape, std::move(norm), inputs);
  return true;
}

// A norm takes on a gain for each column, and then a shift.
bool extend_norm(Draft& draft, Vertex& vertex) {
  const bool adds = applies(vertex, kAdd);
  if (!adds && !applies(vertex, kMul)) return false;
  const int side = vertex.inputs[0].source->as<Norm>() != nullptr ? 0 : 1;
  const Vertex& source = *vertex.inputs[side].source;
  const Edge row = vertex.inputs[1 - side];
  const Norm* before = source.as<Norm>();
  if (before == nullptr || source.uses != 1 || before->has_shifts || before->has_gains != adds ||
      source.count != vertex.count || row.shape.empty() || row.shape.back() != row.source->count ||
      row.shape.back() != source.shape.back()) {
    return false;
  }
  Norm norm = *before;
  (adds ? norm.has_shifts : norm.has_gains) = true;
  std::vector<Edge> inputs = source.inputs;
  inputs.push_back(row);
  draft.rewrite(vertex, vertex.shape, std::move(norm), std::move(inputs));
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
