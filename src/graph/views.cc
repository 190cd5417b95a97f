#include "graph/views.h"

#include <algorithm>
#include <cstring>

#include "graph/record.h"
#include "kernels/copy.h"
#include "kernels/nest.h"

namespace kestrel {
namespace {

struct ViewNode final : PlainNode {
  static constexpr Kind kKind = Kind::kView;
  explicit ViewNode(const View& view)
      : PlainNode(kKind, {view.source}), shape(view.shape), placement(view.placement) {}

  void run(void* out) const override {
    const Tensor& source = inputs()[0];
    const int size = size_of(source.dtype());
    copy_strided(size, shape, source.data<std::byte>() + placement.offset * size, placement.strides,
                 out, dense_strides(shape));
  }

  Shape shape;
  Placement placement;
};

Nest<1> loops_of(const Shape& shape, const Dims& strides) {
  Nest<1> nest;
  for (int axis = 0; axis < shape.size(); ++axis) nest.add(shape[axis], {strides[axis]});
  return nest;
}

// Strides for `shape` that walk the same elements as `loops`. There are none if an axis would
// straddle two loops.
std::optional<Dims> restride(Nest<1> loops, const Shape& shape) {
  Dims strides = Dims::filled(shape.size(), 0);
  Nest<1>::Loop loop;
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    if (shape[axis] == 1) continue;
    if (loop.count == 1) loop = loops.take_innermost();
    if (loop.count % shape[axis] != 0) return std::nullopt;
    strides[axis] = loop.strides[0];
    loop.count /= shape[axis];
    if (loop.count > 1) loop.strides[0] *= shape[axis];
  }
  return strides;
}

View permuted(View view, const Dims& order) {
  view.shape = view.shape.permuted(order);
  view.placement.strides = view.placement.strides.permuted(order);
  return view;
}

// The order of axes that walks the source forwards, or nothing if that is the present order.
// Axes that do not move in the source keep their places.
std::optional<Dims> memory_order(const View& view) {
  const Dims& strides = view.placement.strides;
  const auto moves = [&](int axis) { return view.shape[axis] > 1 && strides[axis] != 0; };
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

}  // namespace

View view_of(const Tensor& x) {
  if (const auto* node = pending_on<ViewNode>(*x.value)) {
    if (const auto strides = restride(loops_of(node->shape, node->placement.strides), x.shape)) {
      return {node->inputs()[0], x.shape, {node->placement.offset, *strides}};
    }
  }
  return {x, x.shape, {0, dense_strides(x.shape)}};
}

bool is_dense(const View& view) {
  const int count = view.shape.product();
  if (count != view.source.count() || view.placement.offset != 0) return false;
  if (count <= 1) return true;
  const Nest<1> loops = loops_of(view.shape, view.placement.strides);
  return loops.depth() == 1 && loops[0].strides[0] == 1;
}

Tensor realize(const View& view) {
  if (is_dense(view)) return {view.source.value, view.shape};
  return record(view.source.dtype(), view.shape, std::make_unique<ViewNode>(view));
}

Tensor fill(DType dtype, const Shape& shape, double value) {
  checked_count(shape, dtype);
  const Tensor scalar = allocate(dtype, {});
  *scalar.value->data<Element>() = to_element(value, dtype);
  return realize({scalar, shape, {0, Dims::filled(shape.size(), 0)}});
}

Tensor transpose(const Tensor& x, const Dims& order) {
  return realize(permuted(view_of(x), order));
}

Tensor slice(const Tensor& x, const Dims& begin, const Shape& size, const Dims& step) {
  if (size.product() == 0) return allocate(x.dtype(), size);
  View view = view_of(x);
  view.shape = size;
  for (int axis = 0; axis < x.rank(); ++axis) {
    int& stride = view.placement.strides[axis];
    view.placement.offset += begin[axis] * stride;
    stride = size[axis] > 1 ? stride * step[axis] : 0;
  }
  return realize(view);
}

Tensor tile(const Tensor& x, const Dims& repeats) {
  Shape shape = x.shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    shape[axis] = checked_size(int64_t{shape[axis]} * repeats[axis]);
  }
  if (checked_count(shape, x.dtype()) == 0) return allocate(x.dtype(), shape);

  // Each axis becomes two, of which the outer stands still.
  const View original = view_of(x);
  View view{original.source, {}, {original.placement.offset, {}}};
  const auto add_axis = [&](int size, int stride) {
    if (size == 1) return;
    view.shape.push_back(size);
    view.placement.strides.push_back(stride);
  };
  for (int axis = 0; axis < x.rank(); ++axis) {
    add_axis(repeats[axis], 0);
    add_axis(x.shape[axis], original.placement.strides[axis]);
  }
  return {realize(view).value, shape};
}

Dims inverse(const Dims& order) {
  Dims result = order;
  for (int axis = 0; axis < order.size(); ++axis) result[order[axis]] = axis;
  return result;
}

std::optional<Dims> untranspose(std::span<Tensor> operands, int rank) {
  const auto is_view = [](const Tensor& x) { return pending_on<ViewNode>(*x.value) != nullptr; };
  if (rank < 3 || std::ranges::none_of(operands, is_view)) return std::nullopt;

  std::vector<View> views;
  std::optional<Dims> order;
  for (const Tensor& operand : operands) {
    Shape shape = Dims::filled(rank - operand.rank(), 1);
    for (const int size : operand.shape) shape.push_back(size);
    views.push_back(view_of({operand.value, shape}));
    if (!order && is_view(operand)) order = memory_order(views.back());
  }
  if (!order) return std::nullopt;
  for (View& view : views) {
    view = permuted(view, *order);
    if (memory_order(view)) return std::nullopt;
  }
  for (size_t i = 0; i < operands.size(); ++i) operands[i] = realize(views[i]);
  return order;
}

}  // namespace kestrel
