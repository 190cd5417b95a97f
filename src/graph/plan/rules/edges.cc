#include "graph/plan/rules/edges.h"

#include "graph/record/strides.h"

namespace kestrel::rules {

bool Origin::is_dense() const { return kestrel::is_dense(placement, shape, source->count); }

Origin Origin::permuted(const Dims& order) const {
  return {source, shape.permuted(order), {placement.offset, placement.strides.permuted(order)}};
}

Origin origin_of(const Edge& edge) {
  const Vertex& source = *edge.source;
  if (const auto* view = source.as<op::View>(); view != nullptr && edge.placement == nullptr) {
    const Edge& inner = source.inputs[0];
    if (auto found = reshaped(placement_of(*view, inner.strided()), source.shape, edge.shape)) {
      return {inner.source, edge.shape, *found};
    }
  }
  return {edge.source, edge.shape, edge.strided()};
}

Edge dense_edge(Draft& draft, const Origin& origin) {
  if (origin.is_dense()) return {origin.source, origin.shape};
  return draft.add(origin.source->dtype, origin.shape, op::View{},
                   {{origin.source, origin.shape, draft.keep(origin.placement)}});
}

bool is_float_function(const Vertex& vertex) {
  const auto* elementwise = vertex.as<op::Elementwise>();
  return elementwise != nullptr && elementwise->code.dtype == DType::kFloat32 &&
         vertex.dtype == DType::kFloat32 && vertex.inputs.size() <= 2;
}

bool applies(const Vertex& vertex, ElementFunction function) {
  const auto* elementwise = vertex.as<op::Elementwise>();
  return elementwise != nullptr && elementwise->code == ElementCode{function, DType::kFloat32};
}

const op::MatrixProduct* float_product(const Vertex& vertex) {
  return vertex.dtype == DType::kFloat32 ? vertex.as<op::MatrixProduct>() : nullptr;
}

void chain_terms(Formula& formula) {
  for (size_t i = 0; i < formula.terms.size(); ++i) {
    std::ranges::replace(formula.terms[i].arguments, Formula::after(0), Formula::after(i));
  }
}

const op::Pad* pad_with(float value, const Edge& edge) {
  const Vertex& source = *edge.source;
  const auto* pad = source.as<op::Pad>();
  const bool fits = pad != nullptr && source.dtype == DType::kFloat32 &&
                    source.shape == edge.shape && pad->value == to_element(value, source.dtype);
  return fits ? pad : nullptr;
}

}  // namespace kestrel::rules
