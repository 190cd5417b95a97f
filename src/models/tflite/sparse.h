// Sparse weights, which are stored level by level in the order of a traversal.
#pragma once

#include "models/tflite/table.h"
#include "models/work.h"

namespace kestrel::models::tflite {

// What makes the dense tensor of `shape` from the vector of stored elements.
Work densifier(const Table& sparsity, const Ints& shape);

}  // namespace kestrel::models::tflite
