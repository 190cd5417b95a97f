// Rules that make one op of an attention, which reads its keys and values where they lie.
#include <algorithm>
#include <bit>

#include "graph/plan/rules.h"
#include "graph/plan/rules/edges.h"
#include "graph/record/strides.h"
#include "kernels/growing.h"
#include "kernels/nest.h"

namespace kestrel::rules {
namespace {

using enum ElementFunction;
using Loop = Matrices::Loop;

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

std::optional<Matrices> side_of(const Vertex& product, int side) {
  return matrices_of(product.inputs[side].shape, product.shape.slice(0, product.shape.size() - 2),
                     side == 1 && float_product(product)->right_is_transposed);
}

// PyTorch turns the weights that are NaN into 0. This is what comes before that, or else `weights`.
Vertex& before_clearing(Draft& draft, Vertex& weights) {
  if (!applies(weights, kSelect) || weights.uses != 1) return weights;
  const Vertex& test = *weights.inputs[0].source;
  Vertex& tested = *weights.inputs[2].source;
  const bool clears = applies(test, unary_function(KESTREL_UNARY_IS_NAN)) && test.uses == 1 &&
                      test.inputs[0].source == &tested && tested.uses == 2 &&
                      tested.count == weights.count;
  const std::optional<float> value =
      clears ? draft.scalar_of(*weights.inputs[1].source) : std::nullopt;
  return value && std::bit_cast<uint32_t>(*value) == 0 ? tested : weights;
}

// Makes two ops of an attention whose softmax has other readers.
void split(Draft& draft, Vertex& vertex, Vertex& softmax, op::Attention whole,
           std::vector<Edge> inputs) {
  op::Attention mix{whole.attending, {}};
  mix.attending.weighing.part = Attending::Part::kMix;
  mix.attending.queries = side_of(vertex, 0).value_or(Matrices());
  mix.attending.keys.rows.count = 0;
  draft.rewrite(vertex, vertex.shape, std::move(mix), vertex.inputs);
  whole.attending.weighing.part = Attending::Part::kWeights;
  whole.attending.values.columns.count = 0;
  inputs.erase(inputs.begin() + 2);
  for (Formula::Term& term : whole.terms.formula.terms) {
    for (Formula::Argument& argument : term.arguments) {
      if (argument.source == Formula::Source::kInput) --argument.number;
    }
  }
  draft.rewrite(softmax, softmax.shape, std::move(whole), std::move(inputs));
  // It has had its turn.
  while (attend_through_views(draft, softmax) || grow_in_place(draft, softmax)) {
  }
}

// Gives `take` the loops, from the innermost, that walk a view's source as `loop` walks the view.
bool follow(Nest<1> view, Loop loop, FunctionRef<bool(Loop)> take) {
  if (loop.count == 1) return take({1, 1});
  if (loop.stride == 0) return take(loop);
  while (loop.count > 1 && view.depth() > 0) {
    const auto [count, strides] = view.take_innermost();
    if (std::max(count, loop.stride) % std::min(count, loop.stride) != 0) return false;
    if (loop.stride >= count) {
      loop.stride /= count;
      continue;
    }
    const int left = count / loop.stride;
    const int taken = std::min(left, loop.count);
    if (std::max(left, loop.count) % taken != 0 || !take({taken, strides[0] * loop.stride})) {
      return false;
    }
    loop = {loop.count / taken, 1};
  }
  return loop.count == 1;
}

// The same matrices within the source of the view that they are read from. Rows or columns must
// still be dense there.
std::optional<Matrices> through_view(const Matrices& outer, const Vertex& source) {
  // Loops that meet each element once are digits of its number, and can be followed one by one.
  int64_t met = 1;
  const auto meet = [&](Loop loop) { met *= loop.stride > 0 ? loop.count : 1; };
  meet(outer.rows);
  meet(outer.columns);
  std::ranges::for_each(outer.batch, meet);
  if (met != source.count) return std::nullopt;
  const Placement placement = placement_of(*source.as<op::View>(), source.inputs[0].strided());
  Nest<1> view;
  for (int axis = 0; axis < source.shape.size(); ++axis) {
    view.add(source.shape[axis], {placement.strides[axis]});
  }
  Matrices inner{{}, {}, placement.offset};
  const auto whole = [&](Loop from, Loop& to) {
    return follow(view, from, [&](Loop loop) { return (to = loop).count == from.count; });
  };
  bool follows = whole(outer.rows, inner.rows) && whole(outer.columns, inner.columns);
  for (const Loop loop : outer.batch) {
    follows = follows && follow(view, loop, [&](Loop next) { return inner.enclose(next); });
  }
  return follows && (inner.rows.stride == 1 || inner.columns.stride == 1) ? std::optional(inner)
                                                                          : std::nullopt;
}

// Whether `part` is that half of the last axis of `whole`.
bool is_half(const Origin& part, const Origin& whole, int half) {
  const Dims& strides = whole.placement.strides;
  bool is_alike =
      part.source == whole.source &&
      part.placement.offset == whole.placement.offset + half * part.shape.back() * strides.back();
  for (int axis = 0; axis < strides.size(); ++axis) {
    is_alike &= part.shape[axis] == 1 || part.placement.strides[axis] == strides[axis];
  }
  return is_alike;
}

// Whether `swapped` is the negated second half of each row of `x`, and then the first.
bool swaps_halves(const Vertex& swapped, const Edge& x) {
  const auto* concat = swapped.as<op::Concat>();
  if (concat == nullptr || swapped.shape != x.shape || concat->axis != x.shape.size() - 1 ||
      swapped.inputs.size() != 2 || swapped.inputs[0].shape != swapped.inputs[1].shape) {
    return false;
  }
  const Origin negated = origin_of(swapped.inputs[0]);
  const Origin whole = origin_of(x);
  return applies(*negated.source, unary_function(KESTREL_UNARY_NEG)) && negated.is_dense() &&
         is_half(origin_of({negated.source->inputs[0].source, negated.shape}), whole, 1) &&
         is_half(origin_of(swapped.inputs[1]), whole, 0);
}

}  // namespace

// softmax(q k) v, with any scale and masks, in bands of rows.
bool attend_in_bands(Draft& draft, Vertex& vertex) {
  constexpr int kFewestColumns = 8;
  constexpr int kManyRows = 16;
  constexpr int kManyScores = 8192;
  constexpr int kMostTerms = 4;
  if (float_product(vertex) == nullptr) return false;
  Vertex& softmax = before_clearing(draft, *vertex.inputs[0].source);
  const bool clears = &softmax != vertex.inputs[0].source;
  const bool is_shared = !clears && softmax.uses != 1;
  const Shape& weights = vertex.inputs[0].shape;
  const int columns = weights.back();
  const int rows = weights[weights.size() - 2];
  const int count = softmax.count;
  const bool is_large = rows >= kManyRows && count >= kManyScores;
  // Tiny matrices are better taken all at once.
  const bool are_tiny = !is_large && std::min(columns, vertex.shape.back()) < kFewestColumns;
  if (softmax.as<op::Softmax>() == nullptr || (is_shared && rows >= kManyRows) || are_tiny ||
      softmax.shape.back() != columns || vertex.count / vertex.shape.back() != count / columns ||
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
  chain_terms(group.formula);
  const std::optional<Matrices> queries = side_of(*scores, 0);
  const std::optional<Matrices> keys = side_of(*scores, 1);
  const std::optional<Matrices> values = side_of(vertex, 1);
  if (!queries || !keys || !values || queries->rows.count != rows) return false;
  std::ranges::copy(scores->inputs, inputs.begin());
  // One stored matrix may well be weights, which a product keeps packed.
  const auto is_stored_matrix = [&](int input, const Matrices& matrices) {
    return inputs[input].source->op == nullptr && matrices.repeats() == matrices.count();
  };
  if (!is_large && (is_stored_matrix(1, *keys) || is_stored_matrix(2, *values))) return false;
  op::Attention attention{{*queries, *keys, *values}, std::move(group)};
  if (clears) attention.attending.weighing.zeroes = Attending::Zeroes::kNaN;
  is_shared ? split(draft, vertex, softmax, std::move(attention), std::move(inputs))
            : draft.rewrite(vertex, vertex.shape, std::move(attention), std::move(inputs));
  return true;
}

// Heads are not transposed, nor repeated for a group. Keys that are scaled, as in PyTorch's
// scaled_dot_product_attention, are scaled as they are read.
bool attend_through_views(Draft& draft, Vertex& vertex) {
  const auto* attention = vertex.as<op::Attention>();
  for (int input = 0; attention != nullptr && input < attention->attending.matrix_inputs();
       ++input) {
    const Vertex& source = *vertex.inputs[input].source;
    Attending attending = attention->attending;
    Vertex* inner = nullptr;
    if (source.as<op::View>() != nullptr && source.dtype == DType::kFloat32) {
      const std::optional<Matrices> found = through_view(attending.at(input), source);
      if (!found || (input == 0 && found->columns.stride != 1)) continue;
      attending.at(input) = *found;
      inner = source.inputs[0].source;
    } else if (&attending.at(input) == &attending.keys && attending.key_factor == 1 &&
               applies(source, kMul)) {
      const int side = source.inputs[0].source->count == 1 ? 1 : 0;
      const std::optional<float> factor = draft.scalar_of(*source.inputs[1 - side].source);
      if (!factor) continue;
      attending.key_factor = *factor;
      inner = source.inputs[side].source;
    } else {
      continue;
    }
    std::vector<Edge> inputs = vertex.inputs;
    const Shape& shape = inputs[input].shape;
    inputs[input] = {inner, shape.product() == inner->count ? shape : Shape{inner->count}};
    draft.rewrite(vertex, vertex.shape, op::Attention{attending, attention->terms},
                  std::move(inputs));
    return true;
  }
  return false;
}

// Keys or values that continue a stored cache, and are kept as the next, are added to it.
bool grow_in_place(Draft& draft, Vertex& vertex) {
  const auto* attention = vertex.as<op::Attention>();
  for (int input = 1; attention != nullptr && input < attention->attending.matrix_inputs();
       ++input) {
    Vertex& cache = *vertex.inputs[input].source;
    const auto* concat = cache.as<op::Concat>();
    if (concat == nullptr || !cache.survives || cache.inputs.size() != 2) continue;
    const Origin past = origin_of(cache.inputs[0]);
    const GrowingRows form = GrowingRows::of(cache.dtype, cache.shape, concat->axis);
    Matrices matrices = Attending(attention->attending).at(input);
    if (cache.dtype != DType::kFloat32 || past.source->op != nullptr || !past.is_dense() ||
        !form.is_possible() || !form.relocate(matrices)) {
      continue;
    }
    draft.rewrite(cache, cache.shape, op::Append{concat->axis},
                  {dense_edge(draft, origin_of(cache.inputs[1])), {past.source, past.shape}});
    return true;
  }
  return false;
}

// x * cos + swap_halves(x) * sin is a rotary embedding.
bool turn_halves(Draft& draft, Vertex& vertex) {
  if (!applies(vertex, kAdd)) return false;
  const auto is_term = [&](const Edge& edge) {
    const Vertex& term = *edge.source;
    return applies(term, kMul) && term.shape == vertex.shape && edge.shape == vertex.shape &&
           term.inputs[0].shape == vertex.shape;
  };
  if (!std::ranges::all_of(vertex.inputs, is_term)) return false;
  const std::vector<Edge>& straight = vertex.inputs[0].source->inputs;
  const std::vector<Edge>& crossed = vertex.inputs[1].source->inputs;
  const Shape& angles = straight[1].shape;
  if (!swaps_halves(*crossed[0].source, straight[0]) || angles != crossed[1].shape ||
      angles.empty() || angles.back() != vertex.shape.back()) {
    return false;
  }
  const int pairs = angles.back() / 2;
  draft.rewrite(vertex, vertex.shape,
                Rotary{{0, broadcast_strides(angles, vertex.shape)}, pairs, false, pairs},
                {straight[0], straight[1], crossed[1]});
  return true;
}

}  // namespace kestrel::rules
