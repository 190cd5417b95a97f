// Ways to look along an edge, which the rules share.
#pragma once

#include "graph/plan/draft.h"

namespace kestrel::rules {

// The elements that an edge reads, as they lie in the nearest vertex that is not a view.
struct Origin {
  Vertex* source;
  Shape shape;
  Placement placement;

  [[nodiscard]] bool is_dense() const;
  [[nodiscard]] Origin permuted(const Dims& order) const;
};

// It stops at a view whose strides cannot express the edge's shape.
Origin origin_of(const Edge& edge);

// An edge that reads those elements in order, through a new view unless they are dense.
Edge dense_edge(Draft& draft, const Origin& origin);

// Whether it is an elementwise op from one or two float32 operands to float32.
bool is_float_function(const Vertex& vertex);

// Whether it is that function of float32.
bool applies(const Vertex& vertex, ElementFunction function);

// Null unless it is a matrix product of float32.
const op::MatrixProduct* float_product(const Vertex& vertex);

// For terms that were found from the last to the first: each reads the one before for the subject.
void chain_terms(Formula& formula);

// The pad that `edge` reads, if it reads it in its own shape and it pads with the float `value`.
const op::Pad* pad_with(float value, const Edge& edge);

}  // namespace kestrel::rules
