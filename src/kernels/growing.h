// The form in which a decoder's cache is held: float32, with room for more rows after those of each
// block. Rows are only ever added, so a shorter cache can share its memory with a longer one.
#pragma once

#include "kernels/kernel.h"
#include "kernels/matrices.h"
#include "runtime/dtype.h"

namespace kestrel {

struct GrowingRows {
  // Of a tensor that grows along `axis`.
  static GrowingRows of(DType dtype, const Shape& shape, int axis);
  // Of a packing for which is_growing holds.
  static GrowingRows of(const Packing& packing);
  static bool is_growing(const Packing& packing);

  // Whether it can take that form.
  [[nodiscard]] bool is_possible() const;
  // In rows. It follows from their number alone, and is at most half as many again, or 16 more.
  [[nodiscard]] int capacity() const;
  [[nodiscard]] Packing packing() const;
  // Makes matrices of the plain tensor those of this form, and returns whether it could.
  bool relocate(Matrices& matrices) const;

  DType dtype;
  int blocks;
  int rows;
  int width;
};

// The kernel takes dense float32 rows, which it rounds to the dtype, and then any `earlier` rows in
// their form. It writes `all` in its form, which may be in the place of the earlier rows.
KernelPtr prepare_append(const GrowingRows& all, int earlier);

}  // namespace kestrel
