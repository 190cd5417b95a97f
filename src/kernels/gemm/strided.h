// Products whose right-hand matrix lies within a larger array, as a head's keys and values do. They
// run on the calling thread, and their bits are those of the tiles.
#pragma once

#include "kernels/gemm/panels.h"
#include "kernels/matrices.h"

namespace kestrel::gemm {

// Packs the matrix at `from`, times `factor`.
void pack_strided(const Matrices& right, const float* from, float factor, float* to);

// A few dense rows, for which packing would not pay, times the matrix at `right`.
struct FewRows {
  const Matrices& layout;
  const float* left;
  int rows;
  const float* right;
  float* out;
};

// For a matrix whose columns are dense. It writes at least those `columns` of the result.
bool suits_dense_columns(const Matrices& right);
void multiply_dense_columns(const FewRows& product, float factor, Range columns);

// For one whose rows are. It adds up only those `terms`. `scratch` has three floats for each
// element of the result.
bool suits_dense_rows(const Matrices& right);
void multiply_dense_rows(const FewRows& product, Range terms, float* scratch);

}  // namespace kestrel::gemm
