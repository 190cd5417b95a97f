#include "graph/record/strides.h"

#include <cstdlib>

#include "kernels/nest.h"

namespace kestrel {
namespace {

Nest<1> loops_of(const Shape& shape, const Dims& strides) {
  Nest<1> nest;
  for (int axis = 0; axis < shape.size(); ++axis) nest.add(shape[axis], {strides[axis]});
  return nest;
}

}  // namespace

Placement placement_of(const op::View& view, const Placement& input) {
  if (view.axes.empty()) return input;
  Placement result{input.offset, {}};
  for (int axis = 0; axis < view.begin.size(); ++axis) {
    result.offset += view.begin[axis] * input.strides[axis];
  }
  for (int axis = 0; axis < view.axes.size(); ++axis) {
    result.strides.push_back(view.strides[axis] * input.strides[view.axes[axis]]);
  }
  return result;
}

std::optional<Placement> reshaped(const Placement& placement, const Shape& from, const Shape& to) {
  Nest<1> loops = loops_of(from, placement.strides);
  Placement result{placement.offset, Dims::filled(to.size(), 0)};
  Nest<1>::Loop loop;
  for (int axis = to.size() - 1; axis >= 0; --axis) {
    if (to[axis] == 1) continue;
    if (loop.count == 1) loop = loops.take_innermost();
    if (loop.count % to[axis] != 0) return std::nullopt;
    result.strides[axis] = loop.strides[0];
    loop.count /= to[axis];
    if (loop.count > 1) loop.strides[0] *= to[axis];
  }
  return result;
}

bool is_dense(const Placement& placement, const Shape& shape, int count) {
  if (shape.product() != count || placement.offset != 0) return false;
  if (count <= 1) return true;
  const Nest<1> loops = loops_of(shape, placement.strides);
  return loops.depth() == 1 && loops[0].strides[0] == 1;
}

std::optional<Dims> memory_order(const Placement& placement, const Shape& shape) {
  const Dims& strides = placement.strides;
  const auto moves = [&](int axis) { return shape[axis] > 1 && strides[axis] != 0; };
  Dims order;
  bool changed = false;
  for (int axis = 0; axis < strides.size(); ++axis) {
    order.push_back(axis);
    for (int at = axis, before = axis - 1; moves(axis) && before >= 0; --before) {
      if (!moves(order[before])) continue;
      if (std::abs(strides[order[before]]) >= std::abs(strides[axis])) break;
      std::swap(order[before], order[at]);
      at = before;
      changed = true;
    }
  }
  return changed ? std::optional(order) : std::nullopt;
}

std::optional<Matrices> matrices_of(const Shape& shape, const Shape& batch, bool transposes) {
  Matrices matrices{{shape[shape.size() - 2], shape.back()}, {shape.back(), 1}};
  int stride = matrices.rows.count * matrices.columns.count;
  if (transposes) std::swap(matrices.rows, matrices.columns);
  for (int axis = batch.size() - 1, own = shape.size() - 3; axis >= 0; --axis, --own) {
    const int size = own >= 0 ? shape[own] : 1;
    if (!matrices.enclose({batch[axis] / size, 0}) || !matrices.enclose({size, stride})) {
      return std::nullopt;
    }
    stride *= size;
  }
  return matrices;
}

op::View transposition(const Dims& order) { return {{}, order, Dims::filled(order.size(), 1)}; }

Dims inverse(const Dims& order) {
  Dims result = order;
  for (int axis = 0; axis < order.size(); ++axis) result[order[axis]] = axis;
  return result;
}

Dims identity_order(int rank) {
  Dims order;
  for (int axis = 0; axis < rank; ++axis) order.push_back(axis);
  return order;
}

Dims matrix_transposition(int rank) {
  Dims order = identity_order(rank);
  std::swap(order[rank - 2], order.back());
  return order;
}

}  // namespace kestrel
