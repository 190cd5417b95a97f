// Resizing and max pooling of channels-last bytes.
#pragma once

#include "kernels/image/resample.h"
#include "kernels/window/geometry.h"
#include "runtime/dtype.h"

namespace kestrel::bytes {

// Bilinear, with weights of 11 bits, as in LiteRT.
KernelPtr prepare_resize(const Resizing& resizing, DType dtype);

// For a geometry of two dimensions.
KernelPtr prepare_max_pooling(const Geometry& geometry, DType dtype);

}  // namespace kestrel::bytes
