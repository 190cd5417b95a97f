// Rules that turn a pad into the padding of the window that follows.
#include <cmath>

#include "graph/plan/rules.h"
#include "graph/plan/rules/edges.h"

namespace kestrel::rules {
namespace {

// Whether `vertex` reads a spatial pad with `value`.
bool reads_pad(const Vertex& vertex, float value) {
  const Edge& input = vertex.inputs[0];
  if (pad_with(value, input) == nullptr) return false;
  const Shape& inner = input.source->inputs[0].shape;
  return inner[0] == input.shape[0] && inner.back() == input.shape.back();
}

// Moves that pad into the geometry of `op`.
template <class Windowed>
void absorb_pad(Draft& draft, Vertex& vertex, Windowed op) {
  const Vertex& padded = *vertex.inputs[0].source;
  const Edge& inner = padded.inputs[0];
  int index = inner.shape.size() - 2;
  for (Axis* axis : {&op.geometry.width, &op.geometry.height, &op.geometry.depth}) {
    if (index == 0) break;
    axis->in = inner.shape[index];
    axis->pad += padded.as<op::Pad>()->before[index--];
  }
  std::vector<Edge> inputs = vertex.inputs;
  inputs[0] = dense_edge(draft, origin_of(inner));
  draft.rewrite(vertex, vertex.shape, op, std::move(inputs));
}

}  // namespace

// Padding is never multiplied, whereas a stored zero times an infinite weight is NaN. With
// fewer than 4 channels, a dense kernel's vectors run along each sum, and so would meet other
// terms.
bool pad_convolution(Draft& draft, Vertex& vertex) {
  const auto* convolution = vertex.as<Convolution>();
  if (convolution == nullptr || convolution->kind == ConvolutionKind::kTransposed ||
      (convolution->kind == ConvolutionKind::kDense && convolution->out_channels < 4) ||
      !reads_pad(vertex, 0) || !draft.is_known_to_be_finite(*vertex.inputs[1].source)) {
    return false;
  }
  absorb_pad(draft, vertex, *convolution);
  return true;
}

bool pad_max_pool(Draft& draft, Vertex& vertex) {
  const auto* pooling = vertex.as<Pooling>();
  if (pooling == nullptr || pooling->kind != PoolingKind::kMaximum ||
      !reads_pad(vertex, -INFINITY)) {
    return false;
  }
  absorb_pad(draft, vertex, *pooling);
  return true;
}

}  // namespace kestrel::rules
