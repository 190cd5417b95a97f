// What kernels/conv/bottleneck.h does for floats: a depthwise layer with the 1x1 layers before and
// after it, run row by row.
#pragma once

#include "kernels/bytes/product.h"

namespace kestrel {

struct ByteBottleneck {
  static constexpr const char* kName = "integer_conv";

  // Each gives bytes. Input 0 is the data of the first, and their other inputs follow in order.
  std::vector<ByteProduct> layers;
};

// The depthwise layer has no dilation down its image, and that is more than one pixel wide.
KernelPtr prepare_byte_bottleneck(const ByteBottleneck& bottleneck);

}  // namespace kestrel
