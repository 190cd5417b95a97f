#include "graph/assemble.h"

#include "graph/record.h"
#include "kernels/copy.h"
#include "runtime/parallel.h"

namespace kestrel {
namespace {

struct PadNode final : PlainNode {
  static constexpr Kind kKind = Kind::kPad;
  PadNode(const View& inner, const Shape& shape, const Dims& before, Element value)
      : PlainNode(kKind, {inner.source}),
        inner_shape(inner.shape),
        placement(inner.placement),
        shape(shape),
        before(before),
        value(value) {}

  void run(void* out) const override {
    const Tensor& source = inputs()[0];
    const int size = size_of(source.dtype());
    copy_padded(size, inner_shape, source.data<std::byte>() + placement.offset * size,
                placement.strides, out, shape, before, value);
  }

  Shape inner_shape;
  Placement placement;
  Shape shape;
  Dims before;
  Element value;
};

struct Part {
  int size;  // along the joined axis
  Placement placement;
};

// Parts that interleave are copied band by band, so that each cache line of the result is fetched
// once and not once for each part.
void join_parts(Inputs sources, std::span<const Part> parts, const Shape& shape, int axis,
                std::byte* out) {
  constexpr int kBandElements = 16 << 10;
  const int size = size_of(sources[0].dtype());
  const Dims strides = dense_strides(shape);
  int outer = 0;
  while (outer < axis && shape[outer] == 1) ++outer;
  const int band = outer < axis ? ceil_div(kBandElements, strides[outer]) : shape[outer];
  const auto join_bands = [&](int begin, int end, int) {
    for (int first = begin * band; first < end * band; first += band) {
      Shape box = shape;
      box[outer] = std::min(band, shape[outer] - first);
      int to = first * strides[outer];
      for (size_t i = 0; i < sources.size(); ++i) {
        const Placement& placement = parts[i].placement;
        const int from = placement.offset + first * placement.strides[outer];
        box[axis] = parts[i].size;
        copy_strided(size, box, sources[i].data<std::byte>() + from * size, placement.strides,
                     out + to * size, strides);
        to += box[axis] * strides[axis];
      }
    }
  };
  parallel_for(ceil_div(shape[outer], band), int64_t{band} * strides[outer] / 2, join_bands);
}

}  // namespace

Tensor pad(Tensor x, Dims before, Dims after, double value) {
  Shape shape = x.shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    shape[axis] = checked_size(int64_t{before[axis]} + shape[axis] + after[axis]);
  }
  if (shape == x.shape) return x;
  const auto order = untranspose({&x, 1}, x.rank());
  if (order) {
    shape = shape.permuted(*order);
    before = before.permuted(*order);
  }
  auto node = std::make_unique<PadNode>(view_of(x), shape, before, to_element(value, x.dtype()));
  Tensor result = record(x.dtype(), shape, std::move(node));
  return order ? transpose(result, inverse(*order)) : result;
}

std::optional<Padded> unpad(const Tensor& x, double value) {
  const auto* node = pending_on<PadNode>(*x.value);
  if (node == nullptr || node->shape != x.shape || node->value != to_element(value, x.dtype()) ||
      node->inner_shape.product() == 0) {
    return std::nullopt;
  }
  return Padded{{node->inputs()[0], node->inner_shape, node->placement}, node->before};
}

Tensor concat(std::vector<Tensor> parts, int axis) {
  const DType dtype = parts[0].dtype();
  Shape shape = parts[0].shape;
  int64_t joined = 0;
  for (const Tensor& part : parts) joined += part.shape[axis];
  shape[axis] = checked_size(joined);
  if (checked_count(shape, dtype) == 0) return allocate(dtype, shape);
  std::erase_if(parts, [](const Tensor& part) { return part.count() == 0; });
  if (parts.size() == 1) return parts[0];

  const auto order = untranspose(parts, shape.size());
  if (order) {
    shape = shape.permuted(*order);
    axis = inverse(*order)[axis];
  }
  std::vector<Part> layout;
  layout.reserve(parts.size());
  for (Tensor& part : parts) {
    View view = view_of(part);
    layout.push_back({view.shape[axis], view.placement});
    part = std::move(view.source);
  }
  const auto join = [shape, axis, layout = std::move(layout)](Inputs sources, void* out) {
    join_parts(sources, layout, shape, axis, static_cast<std::byte*>(out));
  };
  Tensor result = defer(dtype, shape, std::move(parts), join);
  return order ? transpose(result, inverse(*order)) : result;
}

}  // namespace kestrel
