// Rules that spare the copy of a slice, transposition, tile or gather.
#include <algorithm>

#include "graph/plan/rules.h"
#include "graph/plan/rules/edges.h"
#include "graph/record/strides.h"

namespace kestrel::rules {
namespace {

bool reads_view(const Edge& edge) {
  return edge.placement == nullptr && edge.source->as<op::View>() != nullptr;
}

struct ReducedRun {
  bool is_last;
};

// With the axes in `order`: nothing unless those that are reduced follow each other, and ascend.
// Axes of size 1 do not count.
std::optional<ReducedRun> reduced_run(const Shape& shape, const Shape& target, const Dims& order) {
  int latest = -1;
  bool has_ended = false;
  for (const int axis : order) {
    if (shape[axis] == target[axis]) {
      has_ended |= latest >= 0 && shape[axis] > 1;
    } else if (has_ended || std::exchange(latest, axis) > axis) {
      return std::nullopt;
    }
  }
  return ReducedRun{!has_ended};
}

// What `vertex` does, for inputs whose axes are in `order`. Nothing if it depends on their order.
std::optional<Op> reordered(const Vertex& vertex, const Dims& order) {
  if (const auto* pad = vertex.as<op::Pad>())
    return op::Pad{pad->before.permuted(order), pad->value};
  if (const auto* concat = vertex.as<op::Concat>()) return op::Concat{inverse(order)[concat->axis]};
  if (const auto* elementwise = vertex.as<op::Elementwise>()) return *elementwise;
  if (vertex.as<op::Quantize>()) return op::Quantize{};
  const auto* reduce = vertex.as<op::Reduce>();
  if (reduce == nullptr) return std::nullopt;
  if (is_integer(vertex.dtype)) return *reduce;
  // Floats must meet in the same order. So the reduced axes have to be one run, before and after.
  const Shape& shape = vertex.inputs[0].shape;
  const std::optional<ReducedRun> before =
      reduced_run(shape, vertex.shape, identity_order(order.size()));
  const std::optional<ReducedRun> after = reduced_run(shape, vertex.shape, order);
  if (!before || !after) return std::nullopt;
  const bool as_rows = before->is_last || reduce->as_rows;
  if (!as_rows && after->is_last) return std::nullopt;
  return op::Reduce{reduce->reduction, as_rows};
}

}  // namespace

// Views that cancel, such as a transposition and its inverse, are not read at all.
bool skip_dense_view(Draft& draft, Vertex& vertex) {
  bool changed = false;
  for (Edge& edge : vertex.inputs) {
    if (!reads_view(edge)) continue;
    const Origin origin = origin_of(edge);
    if (origin.source == edge.source || !origin.is_dense()) continue;
    draft.redirect(edge, {origin.source, edge.shape});
    changed = true;
  }
  return changed;
}

// f(transpose(x)) becomes transpose(f(x)), which then often cancels against the next transposition.
// That frees channels-first graphs of the transpositions around each convolution.
bool move_ahead_of_transposition(Draft& draft, Vertex& vertex) {
  const int rank = vertex.shape.size();
  if (rank < 3 || std::ranges::none_of(vertex.inputs, reads_view)) return false;
  if (!vertex.as<op::Pad>() && !vertex.as<op::Concat>() && !vertex.as<op::Elementwise>() &&
      !vertex.as<op::Reduce>() && !vertex.as<op::Quantize>()) {
    return false;
  }
  std::vector<Origin> origins;
  std::optional<Dims> order;
  for (Edge edge : vertex.inputs) {
    edge.shape = joined(Dims::filled(rank - edge.shape.size(), 1), edge.shape);
    const Origin& origin = origins.emplace_back(origin_of(edge));
    if (!order && reads_view(edge)) order = memory_order(origin.placement, origin.shape);
  }
  std::optional<Op> op = order ? reordered(vertex, *order) : std::nullopt;
  if (!op) return false;
  for (Origin& origin : origins) {
    origin = origin.permuted(*order);
    // Another input would become a transposition.
    if (memory_order(origin.placement, origin.shape)) return false;
  }
  std::vector<Edge> inputs;
  inputs.reserve(origins.size());
  for (const Origin& origin : origins) inputs.push_back(dense_edge(draft, origin));
  const Edge moved =
      draft.add(vertex.dtype, vertex.shape.permuted(*order), std::move(*op), std::move(inputs));
  draft.rewrite(vertex, vertex.shape, transposition(inverse(*order)), {moved});
  return true;
}

// An op that copies anyway takes its elements straight from the source of a view.
bool read_through_view(Draft& draft, Vertex& vertex) {
  const bool copies = vertex.as<op::View>() || vertex.as<op::Pad>() || vertex.as<op::Concat>();
  const size_t copied = copies ? vertex.inputs.size() : vertex.as<op::Scatter>() ? 1 : 0;
  bool changed = false;
  for (Edge& edge : std::span(vertex.inputs).first(copied)) {
    if (!reads_view(edge)) continue;
    const Origin origin = origin_of(edge);
    if (origin.source == edge.source) continue;
    draft.redirect(edge, {origin.source, edge.shape, draft.keep(origin.placement)});
    changed = true;
  }
  return changed;
}

// Packing undoes the transposition of a right-hand matrix for free, and is kept with the original.
bool pack_transposed_matrix(Draft& draft, Vertex& vertex) {
  const auto* product = vertex.as<op::MatrixProduct>();
  if (product == nullptr || product->right_is_transposed || vertex.dtype != DType::kFloat32 ||
      !reads_view(vertex.inputs[1])) {
    return false;
  }
  const Edge& right = vertex.inputs[1];
  const Origin origin = origin_of(right).permuted(matrix_transposition(right.shape.size()));
  if (origin.source == right.source || !origin.is_dense()) return false;
  draft.rewrite(vertex, vertex.shape, op::MatrixProduct{.right_is_transposed = true},
                {vertex.inputs[0], {origin.source, origin.shape}});
  return true;
}

// Slices that are gathered only to be added up, as in a sum of embeddings, are read in the table.
bool add_through_gather(Draft& draft, Vertex& vertex) {
  const auto* scatter = vertex.as<op::Scatter>();
  if (scatter == nullptr || !scatter->combines || scatter->reduction != Reduction::kSum ||
      size_of(vertex.dtype) != 4 || vertex.inputs.size() != 3) {
    return false;
  }
  const Vertex& updates = *vertex.inputs[2].source;
  const auto* gather = updates.as<op::Gather>();
  if (gather == nullptr || AxisView::of(updates.inputs[0].shape, gather->axis).outer != 1 ||
      updates.inputs[1].source->count != vertex.inputs[1].source->count) {
    return false;
  }
  draft.rewrite(vertex, vertex.shape, *scatter,
                {vertex.inputs[0], vertex.inputs[1], updates.inputs[0], updates.inputs[1]});
  return true;
}

}  // namespace kestrel::rules
