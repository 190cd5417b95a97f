// Checks indices, and narrows them to the int32 that kernels read.
#pragma once

#include "kernels/kernel.h"

namespace kestrel {

struct IndexBounds {
  int lowest;
  // For each place in a row of indices. With one entry, it holds for all.
  Dims highest;
  // What an index outside them is reported as.
  Fault::Kind fault;
  const char* op;
};

// The first among some int32, int64 or uint64 indices that is out of bounds, if one is.
Fault find_fault(const IndexBounds& bounds, DType dtype, const void* indices, Range part);

// Writes the indices as int32. If one is out of bounds, it leaves a fault, and valid ones in their
// place, so that the plan can run to its end.
KernelPtr prepare_index_check(const IndexBounds& bounds, DType dtype, int count);

}  // namespace kestrel
